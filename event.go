package saferetry

import (
	"context"
	"errors"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// Hook receives each [Event] on the goroutine of its call, so it must be quick and
// safe for concurrent use. The context that it returns for CallStarted is used for
// that call and its later events, and likewise for AttemptStarted, so it must derive
// from the one given. For other kinds the result is ignored.
type Hook func(context.Context, Event) context.Context

// EventKind says what an [Event] reports.
type EventKind string

// The kinds of event. Each start is followed by its end.
const (
	CallStarted    EventKind = "call started"
	AttemptStarted EventKind = "attempt started"
	AttemptEnded   EventKind = "attempt ended"
	Waiting        EventKind = "waiting" // before a retry
	CallEnded      EventKind = "call ended"
	Resolved       EventKind = "resolved" // by Resolve or the reconciler
	Trouble        EventKind = "trouble"  // a fault that no caller is told of, as in recovery
)

// Outcome is how a call ended, as a word for logs and metrics.
type Outcome string

// The outcomes of a call.
const (
	OutcomeSucceeded Outcome = "succeeded"
	OutcomeFailed    Outcome = "failed"
	OutcomePending   Outcome = "pending"
	OutcomeUnknown   Outcome = "unknown"
	OutcomeMismatch  Outcome = "mismatch" // the ID names another request
)

// Event is one step in the story of a call. It holds no body, header, credential or query.
type Event struct {
	Kind EventKind
	Info
	Provider   string
	Method     string
	Route      string // the keyed route's pattern; empty for other requests
	Recovering bool   // the call is Recover's

	Verdict  provider.Verdict // of an attempt
	Outcome  Outcome          // of a call
	Status   int              // of an attempt or a call; zero if there was no answer
	Duration time.Duration    // of an attempt, a call or a planned wait
	Err      error
}

// emit fills in what the call knows, and returns the context to go on with.
func (c *call) emit(ctx context.Context, e Event) context.Context {
	if c.t.config.Hook == nil {
		return ctx
	}
	if r := &c.record; e.Kind != CallEnded {
		e.Info = Info{ID: r.ID, Key: r.Key, State: r.State, Attempts: max(r.Attempts, c.attempts)}
	}
	if e.Provider, e.Recovering = c.t.profile.Name, c.recovering; c.request != nil {
		e.Method, e.Route = c.request.method, c.request.route
	}
	if next := c.t.config.Hook(ctx, e); next != nil {
		return next
	}
	return ctx
}

func (c *call) emitEnd(ctx context.Context, r *reply, err error) {
	if c.t.config.Hook == nil {
		return
	}
	e := Event{Kind: CallEnded, Info: r.info, Outcome: OutcomeFailed, Duration: now().Sub(c.started), Err: err}
	response := r.response
	if failure, ok := errors.AsType[*Error](err); ok {
		e.Info, response = failure.Info, failure.Response
	}
	if response != nil {
		e.Status = response.StatusCode
	} else if r.raw != nil {
		e.Status = r.raw.StatusCode
	}
	switch {
	case err == nil && e.State != keystore.Failed && (e.Status < 400 || e.State == keystore.Succeeded):
		e.Outcome = OutcomeSucceeded
	case errors.Is(err, ErrPending):
		e.Outcome = OutcomePending
	case errors.Is(err, ErrUnknown):
		e.Outcome = OutcomeUnknown
	case errors.Is(err, ErrMismatch):
		e.Outcome = OutcomeMismatch
	}
	c.emit(ctx, e)
}
