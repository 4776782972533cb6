package saferetry

import (
	"context"
	"sync"
	"time"
)

// bounded is [context.WithDeadline], put off until someone waits on it. Most calls
// never do, and a timer each for the call and its last write would be a fifth of the
// transport's own work.
type bounded struct {
	parent   context.Context
	deadline time.Time

	mu     sync.Mutex
	timed  context.Context
	cancel context.CancelFunc
	over   bool
}

func bound(parent context.Context, deadline time.Time) *bounded {
	return &bounded{parent: parent, deadline: deadline}
}

// current returns the real context, which it makes if asked to or if it has ended.
// Until then the parent answers for it.
func (b *bounded) current(start bool) context.Context {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timed == nil {
		if !start && !b.over {
			return b.parent
		}
		if b.timed, b.cancel = context.WithDeadline(b.parent, b.deadline); b.over {
			b.cancel()
		}
	}
	return b.timed
}

func (b *bounded) Deadline() (time.Time, bool) {
	if sooner, ok := b.parent.Deadline(); ok && sooner.Before(b.deadline) {
		return sooner, true
	}
	return b.deadline, true
}

func (b *bounded) Done() <-chan struct{} { return b.current(true).Done() }
func (b *bounded) Err() error            { return b.current(time.Until(b.deadline) <= 0).Err() }
func (b *bounded) Value(key any) any     { return b.current(false).Value(key) }

// release cancels the context.
func (b *bounded) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.over = true; b.cancel != nil {
		b.cancel()
	}
}
