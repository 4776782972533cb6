package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

const (
	callbackFails  fault = "callback fails"
	callbackPanics fault = "callback panics"
	callbackSlow   fault = "callback is slow"
)

var callbackFaults = []fault{callbackFails, callbackPanics, callbackSlow}

// callback is the start of any of the application's own functions.
func (c *call) callback(ctx context.Context, what string, mayPanic bool) error {
	var f fault
	var delay time.Duration
	c.p.w.locked(func() {
		if f, delay = c.p.w.strike(c.dice, c.p.w.callback), c.upTo(20*time.Second); f != "" {
			c.p.w.reached[what+": "+string(f)]++
			c.log("%s: %s", what, f)
		}
	})
	switch {
	case f == callbackSlow:
		_ = sleep(ctx, delay)
	case f == callbackPanics && mayPanic:
		panic(errInjected)
	case f != "":
		return errInjected
	}
	return errors.Join(c.step(inCallback), ctx.Err())
}

func (p *process) credential(ctx context.Context) (token string, err error) {
	c := p.callOf(ctx, "")
	var risky bool
	p.w.locked(func() {
		c.token, risky = p.w.tokens.of(p.slot), c.oneIn(8)
		token = c.token
	})
	if risky {
		err = c.callback(ctx, "credential", false)
	}
	return token, err
}

// handle is the application's handler. It keeps to its context.
func (p *process) handle(ctx context.Context, r keystore.Record) error {
	c := p.callOf(ctx, r.ID)
	p.w.locked(func() { c.checkHandlerStart(ctx) })
	defer p.w.locked(func() {
		if c.op.handling == ctx {
			c.op.handling = nil
		}
	})
	if err := c.callback(ctx, "handler", true); err != nil {
		return err
	}
	p.w.locked(func() { c.checkHandled(&r) })
	return c.step(inCallback)
}

// reconcile looks at the ledger, and may take its time before and after.
func (p *process) reconcile(ctx context.Context, r keystore.Record) (res saferetry.Resolution, err error) {
	c := p.callOf(ctx, r.ID)
	if err := c.callback(ctx, "reconciler", true); err != nil {
		return res, err
	}
	p.w.locked(func() {
		if !c.oneIn(4) {
			res = c.op.truth(c.dice)
		}
		c.log("reconciler finds %q", res.Finding)
	})
	if err := c.callback(ctx, "reconciler", true); err != nil {
		return saferetry.Resolution{}, err
	}
	p.w.locked(func() {
		if res.Finding == saferetry.CannotTell || (res.Finding == saferetry.DidNotHappen && !p.w.absentIsProof) {
			c.op.inconclusive = true
		}
	})
	return res, nil
}
