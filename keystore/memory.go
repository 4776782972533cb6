package keystore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"sync"
	"time"
)

// Memory is a [Catalog] that lasts as long as the process. It protects against
// timeouts and races, but not against a restart, and it grows until purged.
type Memory struct {
	identity string

	mu    sync.RWMutex
	rows  map[string]row
	due   map[string]dueRow // the rows that have a Due time
	kinds []kind

	buffers sync.Pool // of *[]byte
}

// row holds a record encoded, so that no caller shares its slices, and beside it
// only numbers, so that the garbage collector has little to follow.
type row struct {
	data             []byte
	pooled           *[]byte // where data came from, if it is borrowed
	version, created int64
	kind             int // in Memory.kinds
}

// kind is what listings select by. There are few of them.
type kind struct {
	provider string
	state    State
	purged   bool
}

type dueRow struct {
	owner string
	at    time.Time
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{identity: rand.Text(), rows: map[string]row{}, due: map[string]dueRow{}}
}

// Identity implements [Identified].
func (m *Memory) Identity() string { return m.identity }

// Load implements [Store].
func (m *Memory) Load(ctx context.Context, id string) (Record, error) {
	if err := ctx.Err(); err != nil {
		return Record{}, err
	}
	m.mu.RLock()
	data := bytes.Clone(m.rows[id].data)
	m.mu.RUnlock()
	if data == nil {
		return Record{}, ErrNotFound
	}
	return decode(id, data)
}

// Save implements [Store].
func (m *Memory) Save(ctx context.Context, r Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	next := m.encode(&r)
	m.mu.Lock()
	defer m.mu.Unlock()
	stored, exists := m.rows[r.ID]
	if stored.version != r.Version-1 || (exists && stored.created != next.created) {
		return ErrConflict
	}
	if stored.pooled != nil {
		m.buffers.Put(stored.pooled)
	}
	k := kind{r.Provider, r.State, r.Purged}
	if next.kind = slices.Index(m.kinds, k); next.kind < 0 {
		next.kind, m.kinds = len(m.kinds), append(m.kinds, k)
	}
	if m.rows[r.ID] = next; r.Due.IsZero() {
		delete(m.due, r.ID)
	} else {
		m.due[r.ID] = dueRow{r.Owner, r.Due}
	}
	return nil
}

// encode lends a buffer to a Pending record, which is soon replaced. Others get an exact copy.
func (m *Memory) encode(r *Record) row {
	pooled, _ := m.buffers.Get().(*[]byte)
	if size := sizeHint(r); pooled == nil || cap(*pooled) < size {
		pooled = new(make([]byte, 0, size))
	}
	data := encode((*pooled)[:0], r)
	if r.State != Pending || cap(data) > 4*len(data) {
		data = bytes.Clone(data)
		m.buffers.Put(pooled)
		pooled = nil
	}
	return row{data: data, pooled: pooled, version: r.Version, created: r.Created.UnixMicro()}
}

// Delete implements [Catalog].
func (m *Memory) Delete(ctx context.Context, s Summary) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if stored, exists := m.rows[s.ID]; !exists || stored.version != s.Version || stored.created != s.Created.UnixMicro() {
		return ErrConflict
	}
	delete(m.rows, s.ID)
	delete(m.due, s.ID)
	return nil
}

// brief is the part of a row's summary that most filters look at.
func (m *Memory) brief(r row) Summary {
	k := m.kinds[r.kind]
	return Summary{Provider: k.provider, State: k.state, Purged: k.purged, Created: time.UnixMicro(r.created).UTC()}
}

// Page implements [Catalog]. It looks at every record.
func (m *Memory) Page(ctx context.Context, f Filter, after Cursor, limit int) ([]Summary, error) {
	return m.first(ctx, after, limit, func(yield func(Cursor) bool) {
		for id, r := range m.rows {
			s := m.brief(r)
			if f.Contains != "" {
				whole, _ := decode(id, r.data) // Save wrote it
				s = whole.Summary()
			}
			if f.matches(s) && !yield(Cursor{time.UnixMicro(r.created), id}) {
				return
			}
		}
	})
}

// Due implements [Catalog].
func (m *Memory) Due(ctx context.Context, owner string, now time.Time, after Cursor, limit int) ([]Summary, error) {
	return m.first(ctx, after, limit, func(yield func(Cursor) bool) {
		for id, d := range m.due {
			if d.owner == owner && !d.at.After(now) && !yield(Cursor{d.at, id}) {
				return
			}
		}
	})
}

// first returns the records of the first candidates after the cursor.
func (m *Memory) first(ctx context.Context, after Cursor, limit int, candidates iter.Seq[Cursor]) ([]Summary, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var best []Cursor
	for c := range candidates {
		if c.compare(after) <= 0 || limit <= 0 || (len(best) == limit && c.compare(best[limit-1]) > 0) {
			continue
		}
		i, _ := slices.BinarySearchFunc(best, c, Cursor.compare)
		best = slices.Insert(best, i, c)[:min(len(best)+1, limit)]
	}
	page := make([]Summary, len(best))
	for i, c := range best {
		r, err := decode(c.ID, m.rows[c.ID].data)
		if err != nil {
			return nil, err
		}
		page[i] = r.Summary()
		page[i].Created = r.Created.Truncate(time.Microsecond) // as it was ordered
	}
	return page, ctx.Err()
}

func (c Cursor) compare(other Cursor) int {
	if order := c.Time.Compare(other.Time); order != 0 {
		return order
	}
	return cmp.Compare(c.ID, other.ID)
}

// Count implements [Catalog].
func (m *Memory) Count(ctx context.Context, states ...State) ([]Tally, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var tallies []Tally
	for _, r := range m.rows {
		s := m.brief(r)
		if !(Filter{States: states}).matches(s) {
			continue
		}
		i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Provider == s.Provider && t.State == s.State })
		if i < 0 {
			i, tallies = len(tallies), append(tallies, Tally{Provider: s.Provider, State: s.State, Oldest: s.Created})
		}
		if tallies[i].Count++; s.Created.Before(tallies[i].Oldest) {
			tallies[i].Oldest = s.Created
		}
	}
	return tallies, ctx.Err()
}
