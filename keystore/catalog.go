package keystore

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Catalog is a store that can also find and delete records, which recovery,
// listing and purging need. Finding uses only the readable fields.
//
// Because an ID can be deleted and used again, a catalog's Save also returns
// ErrConflict when the stored record has another Created time than the new one.
type Catalog interface {
	Store

	// Page returns up to limit records that match f and come after the cursor, in
	// order of Created, then ID. Most callers want [List].
	Page(ctx context.Context, f Filter, after Cursor, limit int) ([]Summary, error)

	// Due returns up to limit of the owner's records whose Due is set and not later
	// than now, and that come after the cursor, in order of Due, then ID.
	Due(ctx context.Context, owner string, now time.Time, after Cursor, limit int) ([]Summary, error)

	// Count tallies the records in the given states, or in all if none is given, by
	// provider and state.
	Count(ctx context.Context, states ...State) ([]Tally, error)

	// Delete removes the record if it still has the Version and Created of s, and
	// otherwise returns ErrConflict. Deleting an open or succeeded operation allows
	// a duplicate: use [Purge].
	Delete(ctx context.Context, s Summary) error
}

// Cursor is the time and ID of the last record of a page. The zero Cursor is the start.
type Cursor struct {
	Time time.Time
	ID   string
}

// Filter selects records. A zero field selects all.
type Filter struct {
	States     []State
	Provider   string
	Since      time.Time // created at or after
	Before     time.Time // created before
	SkipPurged bool      // leave tombstones out
	// Contains is text that the ID or the key must hold, with ASCII letters in any
	// case. No index serves it: the store reads what the other fields select.
	Contains string
}

func (f Filter) matches(s Summary) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, s.State)) &&
		(f.Provider == "" || f.Provider == s.Provider) &&
		!s.Created.Before(f.Since) &&
		(f.Before.IsZero() || s.Created.Before(f.Before)) &&
		(!f.SkipPurged || !s.Purged) &&
		(f.Contains == "" || holds(s.ID, f.Contains) || holds(s.Key, f.Contains))
}

func holds(s, part string) bool {
	lower := func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}
	return strings.Contains(strings.Map(lower, s), strings.Map(lower, part))
}

// Tally counts one provider's records in one state.
type Tally struct {
	Provider string
	State    State
	Count    int64
	Oldest   time.Time // the earliest Created
}

const pageSize = 256

// List yields the records that match f, oldest first. It reads a page at a time
// and holds no lock in between, so the loop may use the store. An error ends it.
func List(ctx context.Context, c Catalog, f Filter) iter.Seq2[Summary, error] {
	return func(yield func(Summary, error) bool) {
		size := pageSize
		if f.Contains != "" {
			size *= 64 // each page may cost a pass over the store
		}
		for after := (Cursor{}); ; {
			page, err := c.Page(ctx, f, after, size)
			if err != nil {
				yield(Summary{}, err)
				return
			}
			for _, s := range page {
				if !yield(s, nil) {
					return
				}
				after = Cursor{s.Created, s.ID}
			}
			if len(page) < size {
				return
			}
		}
	}
}
