package sqlstore

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
)

// A batch ends at either limit, but always takes one write.
const (
	maxBatchRows  = 128
	maxBatchBytes = 4 << 20
)

// laneWorth is how many writes must wait before they get a commit beside a running one.
const laneWorth = 16

var errClosed = errors.New("keystore: the store is closed")

// Pace is how a database takes its commits.
type Pace struct {
	// Lanes is how many batches may be committed at once.
	Lanes int
	// Direct lets a caller that is alone commit on its own goroutine, which saves two
	// wake-ups. It needs a Commit that ends with its context.
	Direct bool
}

// queue commits together the writes that arrived during the previous commit. It
// has no timer, so a lone write is committed at once.
type queue struct {
	commit func(ctx context.Context, batch []*Write) // sets each write's Err
	Pace
	wake chan struct{}

	mu      sync.Mutex
	idle    sync.Cond // signalled when no lane is awake
	waiting []*Write
	running int             // lanes that are awake
	ids     map[string]bool // in the commits under way
	crowded bool            // the last commit had company
	closed  bool
}

func newQueue(pace Pace, commit func(context.Context, []*Write)) *queue {
	q := &queue{commit: commit, Pace: pace, wake: make(chan struct{}, pace.Lanes), ids: map[string]bool{}}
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
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return errClosed
	}
	if q.Direct && q.running == 0 && !q.crowded {
		q.running, q.ids[w.ID] = 1, true
		q.mu.Unlock()
		return q.alone(ctx, w)
	}
	w.done = make(chan error, 1)
	q.waiting = append(q.waiting, w)
	if q.running < q.Lanes && q.worthALane(q.running) {
		q.running++
		q.wake <- struct{}{}
	}
	q.mu.Unlock()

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

// alone commits w on its caller's goroutine, which has taken a lane, and then hands the lane on.
func (q *queue) alone(ctx context.Context, w *Write) error {
	batch := []*Write{w}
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

// worthALane reports whether enough writes wait for one more lane beside the others.
func (q *queue) worthALane(others int) bool {
	return len(q.waiting) > 0 && len(q.waiting) >= others*laneWorth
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
	batch := make([]*Write, 0, maxBatchRows)
	for range q.wake {
		for batch = q.take(batch); len(batch) > 0; batch = q.take(batch) {
			q.commit(context.Background(), batch)
			q.mu.Lock()
			crowded := q.finish(batch)
			q.mu.Unlock()
			for _, w := range batch {
				w.done <- w.Err
			}
			if clear(batch); crowded {
				runtime.Gosched() // callers that are ready to run get into the next batch
			}
		}
	}
}

// take moves the next writes into batch; if none, the lane rests. A second write for
// an ID stays behind, and meets the outcome of the first in a later batch.
func (q *queue) take(batch []*Write) []*Write {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch = batch[:0]
	size, full := 0, !q.worthALane(q.running-1)
	q.waiting = slices.DeleteFunc(q.waiting, func(w *Write) bool {
		full = full || len(batch) == maxBatchRows || (len(batch) > 0 && size+len(w.Sealed) > maxBatchBytes)
		if full || q.ids[w.ID] {
			return false
		}
		batch, size, q.ids[w.ID] = append(batch, w), size+len(w.Sealed), true
		return true
	})
	if len(batch) == 0 {
		q.rest()
	}
	return batch
}

// finish frees a batch's IDs, and reports whether there is more than one caller about.
func (q *queue) finish(batch []*Write) bool {
	for _, w := range batch {
		delete(q.ids, w.ID)
	}
	q.crowded = len(batch)+len(q.waiting) > 1
	return q.crowded
}
