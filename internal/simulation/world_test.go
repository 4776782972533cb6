package simulation

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

// world is one history: a provider, a store, the processes between them, and all
// that the checks have seen.
type world struct {
	plan
	seed     uint64
	provider *sandbox.Provider
	memory   *keystore.Memory
	ctx      context.Context
	halt     context.CancelFunc
	actors   sync.WaitGroup // those that end by themselves
	daemons  sync.WaitGroup // those that end with ctx

	mu sync.Mutex // guards the rest, and every process, call and operation; never held in a sleep
	history
	calm        bool      // the faults have stopped
	frozenUntil time.Time // every process sleeps till then
	lastThaw    time.Time // the end of the last stall of any process
	running     []*process
	started     int // processes so far
	ops         []*operation
	byID        map[string]*operation
	attempts    []*attempt
	tokens      tokens
	written     chan struct{} // closed and replaced at each write
}

// newWorld and run must be called in a synctest bubble.
func newWorld(seed uint64, reached tally) *world {
	w := &world{
		seed: seed, plan: newPlan(newDice(seed, 1)), memory: keystore.NewMemory(),
		history: history{start: time.Now(), keys: map[string]string{}, reached: reached},
		byID:    map[string]*operation{}, written: make(chan struct{}), tokens: tokens{current: "token-0"},
	}
	w.ctx, w.halt = context.WithCancel(context.Background())
	w.provider = w.sandbox()
	w.provider.KeepRequests(0)
	w.provider.Inject(w.faultFor)
	w.running = make([]*process, w.processes)
	return w
}

func (w *world) run() {
	d := newDice(w.seed, 2)
	for i := range w.operations {
		w.ops = append(w.ops, w.newOperation(d, i))
	}
	var end time.Duration
	w.locked(func() {
		w.reached[w.name]++
		for slot := range w.running {
			w.boot(slot)
		}
		end = w.schedule(d)
	})
	if sleep(w.ctx, end) == nil {
		w.finish(d)
	}
	w.halt()
	w.actors.Wait()
	w.daemons.Wait()
	w.provider.Close()
}

// schedule starts the actors: bursts of activity with clock jumps between them.
// It returns when the faults are to stop.
func (w *world) schedule(d dice) (end time.Duration) {
	for burst := range oneOf(d, 1, 2, 2, 3) {
		if burst > 0 {
			// Around half a key's life, the end of its use, its expiry, and far beyond.
			jump := oneOf(d, keyLifetime/2, keyUsable, keyLifetime, keyLifetime+time.Hour, 3*keyLifetime) - d.upTo(settleTime)
			if !d.oneIn(5) {
				w.at(end, d, func(dice) { w.jump(jump) })
			}
			end += jump
		}
		span := oneOf(d, 10*time.Millisecond, 2*time.Second, 30*time.Second, 5*time.Minute)
		spawn := func(n int, span time.Duration, actor func(dice)) {
			for range n {
				w.at(end+d.upTo(span), d, actor)
			}
		}
		for _, op := range w.ops {
			switch {
			case op.naming != anonymous:
				spawn(oneOf(d, 1, 1, 2, 3), span, op.customer)
			case burst == 0:
				spawn(1, span, op.customer)
			}
			spawn(d.IntN(4)/3, span, op.resumer)
			if w.operator {
				spawn(d.IntN(3), oneOf(d, span, 5*time.Minute), op.operator)
			}
		}
		if w.rotates {
			spawn(1+d.IntN(2), span+time.Second, w.rotate)
		}
		if w.purges {
			spawn(1+d.IntN(2), span+time.Second, w.purge)
		}
		end += span + d.upTo(oneOf(d, time.Second, 30*time.Second, 4*time.Minute))
	}
	return end
}

// at runs an actor after a delay, with a random stream of its own.
func (w *world) at(delay time.Duration, d dice, actor func(dice)) {
	own := d.fork()
	w.actors.Go(func() {
		defer func() {
			if p := recover(); p != nil {
				w.locked(func() { w.violate("no panic", "%v", p) })
			}
		}()
		if sleep(w.ctx, delay) == nil {
			actor(own)
		}
	})
}

// jump moves the clock for every process at once, wherever each one is.
func (w *world) jump(by time.Duration) {
	w.locked(func() {
		w.frozenUntil = time.Now().Add(by)
		w.reached["clock jump"]++
		w.log("clock", "jumps by %v", by)
	})
}

// finishWithin is how long recovery may take once nothing holds it back. Its
// longest pause is five minutes, and an operation can need a few visits.
const finishWithin = 30 * time.Minute

// finish stops the faults, lets recovery work, and checks what is left.
func (w *world) finish(d dice) {
	w.locked(func() {
		w.calm = true
		w.log("world", "the faults stop")
		w.running[0].startRecovery()
	})
	w.actors.Wait()
	var free time.Time
	w.locked(func() {
		free = later(time.Now(), later(w.frozenUntil, w.lastThaw))
	})
	_ = sleep(w.ctx, time.Until(free)+maxRestart+time.Second)
	w.provider.Wait()
	w.locked(func() {
		for _, op := range w.ops {
			free = later(free, op.notBefore)
		}
	})
	ctx, cancel := context.WithTimeout(w.ctx, max(time.Until(free), 0)+finishWithin)
	defer cancel()
	for _, op := range w.ops {
		op.finishAnonymous(ctx, d)
	}
	for due, written := w.nextDue(); !due.IsZero() && ctx.Err() == nil; due, written = w.nextDue() {
		select {
		case <-written:
		case <-ctx.Done():
		}
	}
	w.locked(w.checkEnd)
	for _, op := range w.ops {
		op.repeatSuccess(d)
	}
}

// nextDue returns when recovery next has work, or zero, and a channel that is
// closed when that may have changed.
func (w *world) nextDue() (due time.Time, written <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, op := range w.ops {
		if at := op.stored().due; !at.IsZero() && (due.IsZero() || at.Before(due)) {
			due = at
		}
	}
	return due, w.written
}

// strike draws a step's fault. It needs w.mu.
func (w *world) strike(d dice, h hazard) fault {
	if w.calm || d.Float64() >= h.rate {
		return ""
	}
	f := oneOf(d, h.faults...)
	w.reached[string(f)]++
	return f
}

// tokens is the account's credential, which processes learn of one by one.
type tokens struct {
	current, previous string
	issued            int
	known             []time.Time // by process
}

func (t *tokens) of(slot int) string {
	if slot < len(t.known) && time.Now().Before(t.known[slot]) {
		return t.previous
	}
	return t.current
}

// rotate issues a token or goes back to the last one, and may revoke the one it replaces.
func (w *world) rotate(d dice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := &w.tokens
	next := t.previous
	if next == "" || d.oneIn(2) {
		t.issued++
		next = fmt.Sprint("token-", t.issued)
	}
	t.current, t.previous, t.known = next, t.current, nil
	for range w.running {
		t.known = append(t.known, time.Now().Add(d.upTo(oneOf(d, time.Millisecond, 30*time.Second))))
	}
	w.provider.Restore(next)
	revoke := d.oneIn(2)
	if revoke {
		w.provider.Revoke(t.previous)
	}
	w.reached["token rotation"]++
	w.log("world", "%s replaces %s (revoked: %t)", next, t.previous, revoke)
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
