package keystore

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// Memory is a [Catalog] that lasts as long as the process. It protects against
// timeouts and races, but not against a restart, and it grows until purged.
type Memory struct {
	mu   sync.RWMutex
	rows map[string]*row
	due  map[string]*row // the rows that have a Due time

	buffers sync.Pool // of *[]byte
}

// row holds a record encoded, so that no caller shares its slices and the garbage
// collector has little to follow.
type row struct {
	Summary
	data   []byte
	pooled *[]byte // where data came from, if it is borrowed
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{rows: map[string]*row{}, due: map[string]*row{}}
}

// Load implements [Store].
func (m *Memory) Load(ctx context.Context, id string) (Record, error) {
	if err := ctx.Err(); err != nil {
		return Record{}, err
	}
	m.mu.RLock()
	var data []byte
	if stored := m.rows[id]; stored != nil {
		data = bytes.Clone(stored.data)
	}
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
	// A Pending record is soon replaced, so it borrows a buffer. Others get an exact copy.
	pooled, _ := m.buffers.Get().(*[]byte)
	if size := sizeHint(&r); pooled == nil || cap(*pooled) < size {
		pooled = new(make([]byte, 0, size))
	}
	data := encode((*pooled)[:0], &r)
	if r.State != Pending || cap(data) > 4*len(data) {
		data = bytes.Clone(data)
		m.buffers.Put(pooled)
		pooled = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.rows[r.ID]
	if stored == nil && r.Version == 1 {
		stored = new(row)
		m.rows[r.ID] = stored
	} else if !stored.is(r.Version-1, r.Created) {
		return ErrConflict
	}
	if stored.pooled != nil {
		m.buffers.Put(stored.pooled)
	}
	*stored = row{r.Summary(), data, pooled}
	if r.Due.IsZero() {
		delete(m.due, r.ID)
	} else {
		m.due[r.ID] = stored
	}
	return nil
}

func (r *row) is(version int64, created time.Time) bool {
	return r != nil && r.Version == version && r.Created.Equal(created)
}

// Delete implements [Catalog].
func (m *Memory) Delete(ctx context.Context, s Summary) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.rows[s.ID].is(s.Version, s.Created) {
		return ErrConflict
	}
	delete(m.rows, s.ID)
	delete(m.due, s.ID)
	return nil
}

// Page implements [Catalog]. It looks at every record.
func (m *Memory) Page(ctx context.Context, f Filter, after Cursor, limit int) ([]Summary, error) {
	return m.first(m.rows, after, limit, func(r *row) (time.Time, bool) {
		return r.Created, f.matches(r.Summary)
	}), ctx.Err()
}

// Due implements [Catalog].
func (m *Memory) Due(ctx context.Context, owner string, now time.Time, after Cursor, limit int) ([]Summary, error) {
	return m.first(m.due, after, limit, func(r *row) (time.Time, bool) {
		return r.Due, r.Owner == owner && !r.Due.After(now)
	}), ctx.Err()
}

// first returns the first rows after the cursor that pick accepts, ordered by the time it gives.
func (m *Memory) first(rows map[string]*row, after Cursor, limit int, pick func(*row) (time.Time, bool)) []Summary {
	type ranked struct {
		Cursor
		row *row
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	var best []ranked
	for id, r := range rows {
		at, ok := pick(r)
		c := Cursor{at, id}
		if !ok || c.compare(after) <= 0 || limit <= 0 || (len(best) == limit && c.compare(best[limit-1].Cursor) > 0) {
			continue
		}
		i, _ := slices.BinarySearchFunc(best, c, ranked.compare)
		best = slices.Insert(best, i, ranked{c, r})[:min(len(best)+1, limit)]
	}
	page := make([]Summary, len(best))
	for i, b := range best {
		page[i] = b.row.Summary
	}
	return page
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
		if !(Filter{States: states}).matches(r.Summary) {
			continue
		}
		i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Provider == r.Provider && t.State == r.State })
		if i < 0 {
			i, tallies = len(tallies), append(tallies, Tally{Provider: r.Provider, State: r.State, Oldest: r.Created})
		}
		if tallies[i].Count++; r.Created.Before(tallies[i].Oldest) {
			tallies[i].Oldest = r.Created
		}
	}
	return tallies, ctx.Err()
}
