package sqlstore

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
)

// patience is the longest that a caller waits without watching its context. Most
// writes are over by then, and watching costs them more than their sealing does.
const patience = 20 * time.Millisecond

var (
	errClosed = errors.New("keystore: the store is closed")
	errSlow   = errors.New("the write is taking long") // tells its caller to start watching
)

// Pace is how a database takes its commits.
type Pace struct {
	// Lanes is how many batches may be committed at once.
	Lanes int
	// Worth is how many writes must wait, for each running commit, to get one beside them.
	Worth int
	// Direct lets a caller that is alone commit on its own goroutine, which saves two
	// wake-ups. It needs a Commit that ends with its context.
	Direct bool

	reads bool // those of one ID need not take turns
}

// claim is what a write has to itself while it is committed: its ID, or for a read nothing that another could want.
type claim struct {
	id   string
	read *Write
}

func (p *Pace) claim(w *Write) claim {
	if p.reads {
		return claim{read: w}
	}
	return claim{id: w.ID}
}

// queue commits together the writes that arrived during the previous commit. It
// never waits for more, so a lone write is committed at once.
type queue struct {
	commit func(ctx context.Context, batch *Batch) // sets each write's Err
	Pace
	wake chan struct{}

	mu      sync.Mutex
	idle    sync.Cond // signalled when no lane is awake
	waiting []*Write
	running int              // lanes that are awake
	claims  map[claim]*Write // of the commits under way
	alarmed bool             // rouse is due, since a caller may not be watching its context
	crowded bool             // the last commit had company
	closed  bool
}

func newQueue(pace Pace, commit func(context.Context, *Batch)) *queue {
	q := &queue{commit: commit, Pace: pace, wake: make(chan struct{}, pace.Lanes), claims: map[claim]*Write{}}
	q.idle.L = &q.mu
	for range pace.Lanes {
		go q.run()
	}
	return q
}

// do waits for w to be committed. If ctx ends first, w may still be, and must not
// be used again.
func (q *queue) do(ctx context.Context, w *Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.Err = nil
	deadline, limited := ctx.Deadline()
	patient := !limited || time.Until(deadline) > patience
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return errClosed
	}
	if q.Direct && q.running == 0 && !q.crowded {
		q.running, q.claims[q.claim(w)] = 1, w
		q.mu.Unlock()
		return q.alone(ctx, w)
	}
	if w.done == nil {
		w.done = make(chan error, 2) // errSlow, then the outcome
	}
	if w.patient = patient; patient && !q.alarmed {
		q.alarmed = true
		time.AfterFunc(patience, q.rouse)
	}
	q.waiting = append(q.waiting, w)
	q.wakeALane()
	q.mu.Unlock()

	if patient {
		if err := <-w.done; !errors.Is(err, errSlow) {
			return err
		}
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		w.abandoned.Store(true)
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *Write) bool { return other == w })
		return ctx.Err()
	}
}

// rouse has every caller that still waits watch its context from now on.
func (q *queue) rouse() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.alarmed = false
	for _, w := range slices.AppendSeq(slices.Clone(q.waiting), maps.Values(q.claims)) {
		if w.patient {
			w.patient = false
			w.done <- errSlow
		}
	}
	q.wakeALane()
}

func (q *queue) wakeALane() {
	if q.running < q.Lanes && q.worthALane(q.running) {
		q.running++
		q.wake <- struct{}{}
	}
}

// alone commits w on its caller's goroutine, which has taken a lane, and then hands the lane on.
func (q *queue) alone(ctx context.Context, w *Write) error {
	batch := &Batch{writes: []*Write{w}}
	q.commit(ctx, batch)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.finish(batch); len(q.waiting) > 0 {
		q.wake <- struct{}{}
	} else {
		q.rest()
	}
	return w.Err
}

// worthALane reports whether enough writes wait for one more lane beside the others, or
// one is out of patience, as behind a connection that has gone silent.
func (q *queue) worthALane(others int) bool {
	return len(q.waiting) > 0 && (len(q.waiting) >= others*q.Worth || !q.waiting[0].patient)
}

// close refuses new writes, and waits for the accepted ones.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	again := q.closed
	for q.closed = true; q.running > 0; {
		q.idle.Wait()
	}
	if !again {
		close(q.wake)
	}
}

func (q *queue) rest() {
	if q.running--; q.running == 0 {
		q.idle.Broadcast()
	}
}

// run is one lane.
func (q *queue) run() {
	batch := &Batch{from: q}
	for range q.wake {
		for q.take(batch) {
			q.commit(context.Background(), batch)
			q.mu.Lock()
			crowded := q.finish(batch)
			q.mu.Unlock()
			for _, w := range batch.writes {
				w.done <- w.Err
			}
			clear(batch.writes)
			if batch.writes, batch.size = batch.writes[:0], 0; crowded {
				runtime.Gosched() // callers that are ready to run get into the next batch
			}
		}
	}
}

// take fills an empty batch, and reports whether it got any write. If not, the lane rests.
func (q *queue) take(batch *Batch) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.worthALane(q.running - 1) {
		q.fill(batch)
	}
	if len(batch.writes) == 0 {
		q.rest()
	}
	return len(batch.writes) > 0
}

// fill moves the next writes into batch. A second write for an ID stays behind, and
// meets the outcome of the first in a later batch.
func (q *queue) fill(batch *Batch) {
	full := false
	q.waiting = slices.DeleteFunc(q.waiting, func(w *Write) bool {
		if full = full || !batch.hasRoom(w); full || q.claims[q.claim(w)] != nil {
			return false
		}
		batch.writes, batch.size, q.claims[q.claim(w)] = append(batch.writes, w), batch.size+len(w.Sealed), w
		return true
	})
}

// finish frees a batch's claims, and reports whether there is more than one caller about.
func (q *queue) finish(batch *Batch) bool {
	for _, w := range batch.writes {
		delete(q.claims, q.claim(w))
		w.patient = false
	}
	q.crowded = len(batch.writes)+len(q.waiting) > 1
	return q.crowded
}
