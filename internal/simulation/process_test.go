package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

const (
	crash fault = "crash"
	stall fault = "stall"
)

var (
	processFaults = []fault{crash, stall}

	errDead     = errors.New("the process is dead")
	errInjected = errors.New("an injected fault")
)

// The places at which a process can crash or stall.
const (
	beforeWrite = "before a write"
	afterWrite  = "after a write"
	beforeSend  = "before a send"
	afterSend   = "after a send"
	inCallback  = "in a callback"
	inTx        = "in a transaction"
)

var places = []string{beforeWrite, afterWrite, beforeSend, afterSend, inCallback, inTx}

const maxRestart = 20 * time.Second

// process is one run of the application, with a Transport of its own. After a
// crash its goroutines unwind, but nothing that they do reaches the world.
type process struct {
	w           *world
	name        string
	slot        int
	transport   *saferetry.Transport
	ctx         context.Context
	kill        context.CancelFunc
	frozenUntil time.Time
	recovering  bool
	recovery    *call
}

// boot starts the process of a slot. It needs w.mu.
func (w *world) boot(slot int) {
	w.started++
	p := &process{w: w, name: fmt.Sprint("p", w.started), slot: slot}
	p.recovery = p.newCall(newDice(w.seed, 2+uint64(w.started)), worker)
	p.ctx, p.kill = context.WithCancel(w.ctx)
	config := saferetry.Config{
		BaseURL: sandbox.URL, Store: store{p}, Base: network{p}, Credential: p.credential, Hook: p.hook,
		Retry: w.retry, Recovery: w.recovery,
	}
	if w.reconciler {
		config.Reconciler = p.reconcile
	}
	var err error
	if p.transport, err = saferetry.NewTransport(w.profile(), config); err != nil {
		panic(err)
	}
	w.running[slot] = p
	if w.recovers[slot] || w.calm {
		p.startRecovery()
	}
}

// startRecovery needs w.mu.
func (p *process) startRecovery() {
	if p.recovering {
		return
	}
	p.recovering = true
	p.w.log(p.name, "starts recovery")
	p.w.daemons.Go(func() {
		if err := p.transport.Recover(p.ctx, p.handle); err != nil {
			p.w.locked(func() { p.w.violate("it finishes", "Recover returned %v", err) })
		}
	})
}

// role is the part of the API that a call uses.
type role string

const (
	caller   role = "call"
	resumer  role = "resume"
	preparer role = "prepare"
	worker   role = "recover"
	operator role = "resolve"
	purger   role = "purge"
)

// call is one use of the API. It travels in the context, so that the store and the
// network know who is asking.
type call struct {
	dice
	p       *process
	name    string
	role    role
	op      *operation
	request *request // nil if it comes from the record
	since   int      // the version of op that was stored when the call began

	token     string    // the last credential that it was given
	claim     *version  // its last write that announced an attempt, until it makes that attempt
	notBefore time.Time // the last Retry-After that it was given

	// Recovery and purge take many operations at once, in no fixed order, so each
	// gets a random stream that depends on nothing but the seed.
	seed    uint64
	workers map[*operation]*call
}

func (p *process) newCall(d dice, r role) *call {
	return &call{dice: d.fork(), p: p, name: p.name + " " + string(r), role: r, seed: d.Uint64(), workers: map[*operation]*call{}}
}

type callKey struct{}

func (c *call) in(ctx context.Context) context.Context { return context.WithValue(ctx, callKey{}, c) }

// callOf returns the context's call, which for recovery and purge is their worker for the ID.
func (p *process) callOf(ctx context.Context, id string) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	if c != nil && (c.op != nil || id == "") {
		return c
	}
	if c == nil {
		c = p.recovery
	}
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	op := p.w.byID[id]
	if op == nil {
		return c
	}
	if c.workers[op] == nil {
		c.workers[op] = &call{dice: newDice(c.seed, uint64(op.index)), p: p, name: c.name, role: c.role, op: op}
	}
	return c.workers[op]
}

// step lets a moment pass, in which the process may crash or stall if a place is
// given. It returns once the process runs again, with an error if it never will.
func (c *call) step(place string) error {
	p, w := c.p, c.p.w
	w.mu.Lock()
	defer w.mu.Unlock()
	// An operator who stalled between looking and resolving would no longer be truthful.
	if place != "" && c.role != operator && p.ctx.Err() == nil {
		c.suffer(w.strike(c.dice, w.process), place)
	}
	for lag := c.upTo(2 * time.Millisecond); p.ctx.Err() == nil; lag = c.upTo(2 * time.Millisecond) {
		frozen := c.frozenFor()
		w.mu.Unlock()
		time.Sleep(frozen + lag)
		w.mu.Lock()
		if c.frozenFor() == 0 && p.ctx.Err() == nil {
			return nil
		}
	}
	return errDead
}

func (c *call) frozenFor() time.Duration {
	if c.role == operator {
		return 0
	}
	return max(time.Until(later(c.p.frozenUntil, c.p.w.frozenUntil)), 0)
}

func (c *call) suffer(f fault, place string) {
	p, w := c.p, c.p.w
	switch f {
	case crash:
		w.log(c.name, "CRASHES %s", place)
		p.kill()
		delay := c.upTo(maxRestart)
		w.daemons.Go(func() {
			if sleep(w.ctx, delay) == nil {
				w.locked(func() { w.boot(p.slot) })
			}
		})
	case stall:
		timeout := w.retry.AttemptTimeout
		d := c.upTo(oneOf(c.dice, timeout, 3*timeout, 3*timeout, 5*time.Minute, 5*time.Minute, 2*keyLifetime))
		p.frozenUntil = later(p.frozenUntil, time.Now().Add(d))
		w.lastThaw = later(w.lastThaw, p.frozenUntil)
		w.log(c.name, "STALLS %s for %v", place, d)
	default:
		return
	}
	w.reached[string(f)+" "+place]++
}

// hook marks recovery's calls, and gives a process a place to stop with an answer in its hands.
func (p *process) hook(ctx context.Context, e saferetry.Event) context.Context {
	switch {
	case e.Kind == saferetry.CallStarted && e.Recovering:
		c := p.callOf(ctx, e.ID)
		p.w.mu.Lock()
		defer p.w.mu.Unlock()
		return (&call{dice: c.fork(), p: p, name: c.name, role: worker, op: c.op}).in(ctx) // a visit remembers no other
	case e.Kind == saferetry.AttemptEnded:
		c := p.callOf(ctx, e.ID)
		p.w.locked(func() {
			p.w.reached["verdict "+string(e.Verdict)]++
			c.log("gets status %d: %s", e.Status, e.Verdict)
		})
		_ = c.step(afterSend)
	}
	return ctx
}

// log needs w.mu.
func (c *call) log(format string, args ...any) {
	if c.p.ctx.Err() == nil {
		c.p.w.log(c.name, "%s "+format, append([]any{c.op.name}, args...)...)
	}
}
