package sqlstore

import "slices"

// A batch ends at either limit, but always takes one write.
const (
	maxBatchRows  = 128
	maxBatchBytes = 4 << 20
)

// Batch is the writes of one transaction. Their IDs are distinct, unless they are reads.
type Batch struct {
	writes []*Write
	size   int
	from   *queue // nil if the batch cannot grow
}

// Wanted returns the writes whose callers still wait. A database asks once it has a
// connection and its lock: by then the transaction that kept a write out may have
// been rolled back, and the write would bring back what its caller has given up.
func (b *Batch) Wanted() []*Write {
	abandoned := func(w *Write) bool { return w.abandoned.Load() }
	if !slices.ContainsFunc(b.writes, abandoned) {
		return b.writes
	}
	return slices.DeleteFunc(slices.Clone(b.writes), abandoned)
}

// Grow adds the writes that have arrived meanwhile, as far as there is room, and
// returns them. It is for a database that applies writes one by one before it commits.
func (b *Batch) Grow() []*Write {
	had := len(b.writes)
	if q := b.from; q != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.fill(b)
	}
	return b.writes[had:]
}

func (b *Batch) hasRoom(w *Write) bool {
	return len(b.writes) == 0 || (len(b.writes) < maxBatchRows && b.size+len(w.Sealed) <= maxBatchBytes)
}
