package sqlstore

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/saferetry/saferetry/keystore"
)

// Kind is what a [Write] does. PostgreSQL's write function knows these numbers.
type Kind int16

// The kinds of write.
const (
	Insert Kind = iota // if the ID is free
	Update             // if the row has Created, and the Version before this one
	Delete             // if the row has Created and Version
	Reseal             // only the sealed bytes, if the row has Version and they start with Replaces
)

const (
	insertInto   = "INSERT INTO saferetry_operations (key, state, provider, owner, updated, key_expires, due, purged, sealed, version, id, created)"
	insertValues = "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12"
)

// Statements holds the SQL for each [Kind]. Each parameter is used once, in order.
var Statements = [...]string{
	Insert: insertInto + " VALUES (" + insertValues + ") ON CONFLICT (id) DO NOTHING",
	Update: `UPDATE saferetry_operations SET key = $1, state = $2, provider = $3, owner = $4, updated = $5,
		key_expires = $6, due = $7, purged = $8, sealed = $9, version = $10
		WHERE id = $11 AND created = $12 AND version = $13`,
	Delete: `DELETE FROM saferetry_operations WHERE id = $1 AND created = $2 AND version = $3`,
	Reseal: `UPDATE saferetry_operations SET sealed = $1 WHERE id = $2 AND version = $3 AND substr(sealed, 1, $4) = $5`,
}

// Write is a compare-and-swap on one row. It shares no memory with a caller. In the
// queue for reads, it names a row and receives it.
type Write struct {
	keystore.Summary
	Kind     Kind
	Sealed   []byte
	Replaces []byte
	Err      error // set by [Database.Commit]

	done      chan error
	patient   bool        // its caller is not watching its context; guarded by the queue
	abandoned atomic.Bool // its caller has left
}

// Args returns the parameters for the write's entry in [Statements].
func (w *Write) Args(d Dialect) []any {
	switch w.Kind {
	case Delete:
		return []any{w.ID, d.Time(w.Created), w.Version}
	case Reseal:
		return []any{w.Sealed, w.ID, w.Version, len(w.Replaces), w.Replaces}
	}
	args := []any{
		w.Key, string(w.State), w.Provider, w.Owner, d.Time(w.Updated), d.optional(w.KeyExpires), d.optional(w.Due),
		w.Purged, w.Sealed, w.Version, w.ID, d.Time(w.Created), w.Version - 1,
	}
	if w.Kind == Insert {
		return args[:len(args)-1]
	}
	return args
}

func (d Dialect) optional(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return d.Time(t)
}

const (
	maxIDLength   = 255
	maxSpareBytes = 64 << 10 // a larger buffer would pass from one small write to the next for ever
)

var errNoSecret = errors.New("keystore: the store was opened without its secret, so it can only list and count")

// isText reports whether both databases keep s unchanged in a text column.
func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func isID(id string) bool { return id != "" && len(id) <= maxIDLength && isText(id) }

// seal turns a record into the write that saves it.
func (s *Store) seal(r *keystore.Record) (*Write, error) {
	switch {
	case s.codec == nil:
		return nil, errNoSecret
	case !isID(r.ID):
		return nil, fmt.Errorf("keystore: the operation ID %.60q is not 1 to %d bytes of UTF-8 text", r.ID, maxIDLength)
	case !isText(r.Key) || !isText(r.Provider) || !isText(r.Owner) || !isText(string(r.State)):
		return nil, fmt.Errorf("keystore: operation %q: its key, state, provider and owner must be UTF-8 text", r.ID)
	}
	w, _ := s.spare.Get().(*Write)
	if w == nil {
		w = new(Write)
	}
	w.Summary, w.Kind, w.Sealed = r.Summary(), Update, s.codec.AppendSeal(w.Sealed[:0], r)
	if r.Version == 1 {
		w.Kind = Insert
	}
	return w, nil
}

// recycle keeps a write that seal made for the next one, unless a commit may still read it.
func (s *Store) recycle(w *Write) {
	if !w.abandoned.Load() && cap(w.Sealed) <= maxSpareBytes {
		s.spare.Put(w)
	}
}

const summaryColumns = "o.id, o.key, o.state, o.version, o.provider, o.owner, o.created, o.updated, o.key_expires, o.due, o.purged"

func summaryFields(s *keystore.Summary) []any {
	return []any{
		&s.ID, &s.Key, (*string)(&s.State), &s.Version, &s.Provider, &s.Owner,
		moment{&s.Created}, moment{&s.Updated}, moment{&s.KeyExpires}, moment{&s.Due}, &s.Purged,
	}
}

// moment scans a timestamp, microseconds since 1970, or NULL for the zero time.
type moment struct{ t *time.Time }

func (m moment) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*m.t = time.Time{}
	case int64:
		*m.t = time.UnixMicro(v).UTC()
	case time.Time:
		*m.t = v.UTC()
	default:
		return fmt.Errorf("a time column holds a %T: %w", value, keystore.ErrDamaged)
	}
	return nil
}
