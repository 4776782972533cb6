package saferetry

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	outageAfter   = 16                     // operations that fail with no answer getting through
	probeInterval = 500 * time.Millisecond // between retries during an outage
	drainInterval = 5 * time.Millisecond   // between the queued retries after it
)

// gate holds retries back while a provider is down. First attempts never wait.
//
// It closes when many different operations fail in a row, so a few that always fail
// cannot close it. Closed, it lets one retry through now and then as a probe. The
// first answer to get through opens it, and the queue drains at a steady pace plus
// one retry for each further answer. It runs nothing while its queue is empty.
type gate struct {
	troubled atomic.Bool // there are failures or a queue; spares healthy traffic the lock

	mu       sync.Mutex
	failing  []string      // distinct operations that failed since the last answer
	queue    []*turn       // fewest attempts, then newest, first: the least likely to be those that always fail
	timer    *time.Timer   // set while the queue is not empty
	reopened chan struct{} // closed when the outage ends
}

// turn is a place in the queue. ready is closed when it comes.
type turn struct {
	attempts int
	ready    chan struct{}
}

func (g *gate) closedLocked() bool { return len(g.failing) >= outageAfter }

func (g *gate) closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closedLocked()
}

// failed records that an operation's attempt did not get through.
func (g *gate) failed(operation string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closedLocked() && !slices.Contains(g.failing, operation) {
		g.failing = append(g.failing, operation)
		g.troubled.Store(true)
	}
}

// answered records that an attempt got through.
func (g *gate) answered() {
	if !g.troubled.Load() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closedLocked() && g.reopened != nil {
		close(g.reopened)
		g.reopened = nil
	}
	g.failing = nil
	g.admit()
}

// reopening returns a channel that is closed at the end of the current or next outage.
func (g *gate) reopening() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened == nil {
		g.reopened = make(chan struct{})
	}
	return g.reopened
}

// join returns a place in the queue, or nil if there is no need to wait.
func (g *gate) join(attempts int) *turn {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closedLocked() && len(g.queue) == 0 {
		return nil
	}
	t := &turn{attempts, make(chan struct{})}
	i, _ := slices.BinarySearchFunc(g.queue, attempts, func(t *turn, n int) int { return cmp.Compare(t.attempts, n) })
	if g.queue = slices.Insert(g.queue, i, t); len(g.queue) == 1 {
		g.pace()
	}
	return t
}

// leave gives up a turn that has not come.
func (g *gate) leave(t *turn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.queue, t); i >= 0 {
		if g.queue = slices.Delete(g.queue, i, i+1); len(g.queue) == 0 {
			g.pace()
		}
	}
}

// admit lets the first in the queue go.
func (g *gate) admit() {
	if len(g.queue) > 0 {
		close(g.queue[0].ready)
		g.queue[0], g.queue = nil, g.queue[1:]
	}
	g.pace()
}

// pace sets the timer for the next turn, if anyone waits.
func (g *gate) pace() {
	if g.timer != nil {
		g.timer.Stop()
		g.timer = nil
	}
	g.troubled.Store(len(g.failing) > 0 || len(g.queue) > 0)
	if len(g.queue) == 0 {
		return
	}
	interval := drainInterval
	if g.closedLocked() {
		interval = probeInterval
	}
	var timer *time.Timer
	timer = time.AfterFunc(interval, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.timer == timer { // not replaced while it waited for the lock
			g.admit()
		}
	})
	g.timer = timer
}
