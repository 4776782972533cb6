package saferetry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/saferetry/saferetry/keystore"
)

// call is what keyed and unkeyed requests share: a budget, a credential and waits.
type call struct {
	t          *Transport
	request    *request
	record     keystore.Record // as last loaded or saved; zero for an unkeyed request
	started    time.Time
	budget     budget
	caller     context.Context // without the budget's deadline
	streams    bool            // the response body goes to the caller unread
	recovering bool

	attempts   int
	backoff    *backoff.ExponentialBackOff
	wokenEarly bool

	asked         bool // for the credential
	credential    string
	credentialErr error
}

func (c *call) start(ctx context.Context, t *Transport, r *request) {
	c.t, c.request, c.started = t, r, now()
	c.budget = newBudget(ctx, t.config.Retry, c.started)
}

// within returns the context for all that the call does but its attempts, which have
// deadlines of their own.
func (c *call) within(ctx context.Context) *bounded {
	c.caller = ctx
	return bound(ctx, c.budget.end)
}

// subject names the call in messages. It leaves out the query, which may hold secrets.
func (c *call) subject() string {
	if c.record.ID != "" {
		return operationSubject(c.record.ID)
	}
	return c.request.method + " " + c.request.url.EscapedPath()
}

// plan fixes the next attempt's deadline, or says why there will be no attempt.
func (c *call) plan(ctx context.Context) (*attempt, error) {
	start := now()
	if ctx.Err() != nil || start.After(c.budget.lastStart) {
		return nil, c.stopped(ctx)
	}
	return &attempt{started: start, deadline: earlier(start.Add(c.t.config.Retry.AttemptTimeout), c.budget.end)}, nil
}

// stopped says why the call cannot go on: its caller cancelled, or its time is spent.
func (c *call) stopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return context.Canceled
	}
	return c.budget.spent
}
