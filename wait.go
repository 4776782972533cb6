package saferetry

import (
	"context"
	"time"
)

// keeper is a chore that a call does at intervals while it waits. The zero keeper has none.
type keeper struct {
	every time.Duration
	do    func() error
	tick  <-chan time.Time
}

// wait returns nil when it is time to retry: after notBefore, after the backoff,
// and when the gate allows. It starts no wait that would outlast the call. If there
// is a chore, it runs at the start and then at its interval.
func (c *call) wait(ctx context.Context, notBefore time.Time, keep keeper) error {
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
	if keep.do != nil {
		ticker := time.NewTicker(keep.every)
		defer ticker.Stop()
		keep.tick = ticker.C
		if err := keep.do(); err != nil {
			return err
		}
	}
	if _, err := c.await(ctx, notBefore, nil, keep); err != nil {
		return err
	}
	woken, err := c.await(ctx, until, reopened, keep)
	if err != nil {
		return err
	}
	c.wokenEarly = c.wokenEarly || woken
	return c.awaitTurn(ctx, keep)
}

// sleep waits for the time.
func (c *call) sleep(ctx context.Context, until time.Time) error {
	_, err := c.await(ctx, until, nil, keeper{})
	return err
}

// await waits for the time, or for wake to be closed.
func (c *call) await(ctx context.Context, at time.Time, wake <-chan struct{}, keep keeper) (woken bool, err error) {
	timer := time.NewTimer(time.Until(at))
	defer timer.Stop()
	for err == nil {
		select {
		case <-timer.C:
			return false, nil
		case <-wake:
			return true, nil
		case <-keep.tick:
			err = keep.do()
		case <-ctx.Done():
			err = c.stopped(ctx)
		}
	}
	return false, err
}

// awaitTurn waits until the outage gate lets the call through.
func (c *call) awaitTurn(ctx context.Context, keep keeper) error {
	turn := c.t.gate.join(max(c.attempts, c.record.Attempts))
	if turn == nil {
		return nil
	}
	woken, err := c.await(ctx, c.budget.lastStart, turn.ready, keep)
	if woken {
		return nil
	}
	if c.t.gate.leave(turn); err != nil {
		return err
	}
	return c.budget.spent
}
