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

var errClosed = errors.New("keystore: the store is closed")

// queue commits together the writes that arrived during the previous commit. It
// has no timer, so a lone write is committed at once.
type queue struct {
	commit  func(batch []*Write) // sets each write's Err
	wake    chan struct{}
	stopped chan struct{}

	mu      sync.Mutex
	waiting []*Write
	closed  bool
}

func newQueue(commit func([]*Write)) *queue {
	q := &queue{commit: commit, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go q.run()
	return q
}

// do waits for w to be committed. If ctx ends first, w may still be, and must not
// be used again.
func (q *queue) do(ctx context.Context, w *Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.Err, w.done = nil, make(chan error, 1)
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return errClosed
	}
	q.waiting = append(q.waiting, w)
	q.mu.Unlock()
	q.signal()

	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *Write) bool { return other == w })
		return ctx.Err()
	}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// close refuses new writes, and waits for the accepted ones.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.signal()
	<-q.stopped
}

func (q *queue) run() {
	defer close(q.stopped)
	batch := make([]*Write, 0, maxBatchRows)
	ids := make(map[string]bool, maxBatchRows)
	for {
		runtime.Gosched() // callers that are ready to run get into this batch
		var closed bool
		if batch, closed = q.take(batch[:0], ids); len(batch) == 0 {
			if closed {
				return
			}
			<-q.wake
			continue
		}
		q.commit(batch)
		for _, w := range batch {
			w.done <- w.Err
		}
		clear(batch)
		clear(ids)
	}
}

// take moves the next writes into batch. A second write for an ID stays behind,
// and meets the outcome of the first in a later batch.
func (q *queue) take(batch []*Write, ids map[string]bool) (_ []*Write, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	size, full := 0, false
	q.waiting = slices.DeleteFunc(q.waiting, func(w *Write) bool {
		full = full || len(batch) == maxBatchRows || (len(batch) > 0 && size+len(w.Sealed) > maxBatchBytes)
		if full || ids[w.ID] {
			return false
		}
		batch, size, ids[w.ID] = append(batch, w), size+len(w.Sealed), true
		return true
	})
	return batch, q.closed
}
