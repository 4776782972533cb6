package saferetry

import (
	"context"
	"time"
)

// keeper is a chore that a call does at intervals while it waits.
type keeper struct {
	every time.Duration
	do    func() error
}

// wait returns nil when it is time to retry: after notBefore, after the backoff,
// and when the gate allows. It starts no wait that would outlast the call. If there
// is a keeper, it runs at the start and then at its interval.
func (c *call) wait(ctx context.Context, notBefore time.Time, keep *keeper) error {
	policy := c.t.config.Retry
	if ctx.Err() != nil {
		return c.stopped(ctx)
	}
	if c.recovering {
		return errNextVisit
	}
	if policy.MaxAttempts > 0 && c.attempts >= policy.MaxAttempts {
		return errOutOfAttempts
	}
	if c.backoff == nil {
		c.backoff = newBackoff(policy.InitialWait, policy.MaxWait)
	}
	start := now()
	until := later(notBefore, start.Add(c.backoff.NextBackOff()))
	if until.After(c.budget.lastStart) {
		return c.budget.spent
	}
	// The end of an outage cuts the backoff short, but once only, so that a provider
	// that comes and goes still gets growing pauses.
	var reopened <-chan struct{}
	if !c.wokenEarly {
		reopened = c.t.gate.reopening()
	}
	c.emit(ctx, Event{Kind: Waiting, Duration: until.Sub(start)})
	p := pause{call: c}
	if keep != nil {
		ticker := time.NewTicker(keep.every)
		defer ticker.Stop()
		p.chore, p.tick = keep.do, ticker.C
		if err := keep.do(); err != nil {
			return err
		}
	}
	if _, err := p.until(ctx, notBefore, nil); err != nil {
		return err
	}
	woken, err := p.until(ctx, until, reopened)
	if err != nil {
		return err
	}
	c.wokenEarly = c.wokenEarly || woken
	return p.forTurn(ctx)
}

// pause is a call that waits, with a chore to do at each tick.
type pause struct {
	call  *call
	tick  <-chan time.Time
	chore func() error
}

// until waits for the time, or for wake to be closed.
func (p pause) until(ctx context.Context, at time.Time, wake <-chan struct{}) (woken bool, err error) {
	timer := time.NewTimer(time.Until(at))
	defer timer.Stop()
	for err == nil {
		select {
		case <-timer.C:
			return false, nil
		case <-wake:
			return true, nil
		case <-p.tick:
			err = p.chore()
		case <-ctx.Done():
			err = p.call.stopped(ctx)
		}
	}
	return false, err
}

// forTurn waits until the outage gate lets the call through.
func (p pause) forTurn(ctx context.Context) error {
	c := p.call
	turn := c.t.gate.join(max(c.attempts, c.record.Attempts))
	if turn == nil {
		return nil
	}
	woken, err := p.until(ctx, c.budget.lastStart, turn.ready)
	if woken {
		return nil
	}
	if c.t.gate.leave(turn); err != nil {
		return err
	}
	return c.budget.spent
}
