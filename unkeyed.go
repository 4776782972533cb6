package saferetry

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// action is what a provider's page allows for a write that takes no key.
type action struct {
	repeatable bool // sending it again cannot act twice
	// happened, if set, looks at the resource after an answer was lost, and returns
	// it if the write took effect.
	happened func(context.Context) (*keystore.Response, error)
}

// unkeyedCall is a read, or a write with no key to protect it. It has no record.
type unkeyedCall struct {
	call
	action
	inDoubt   bool
	unclearAt time.Time // when the last unclear attempt ended
	last      *attempt
	answered  *attempt // the latest that had a complete answer
}

func (u *unkeyedCall) run(ctx context.Context) (reply, error) {
	ctx = u.emit(ctx, Event{Kind: CallStarted})
	within := u.within(ctx)
	defer within.release()
	r, err := u.attemptUntilClear(within)
	u.emitEnd(ctx, &r, err)
	return r, err
}

func (u *unkeyedCall) attemptUntilClear(ctx context.Context) (reply, error) {
	read := isRead(u.request.method)
	for {
		header, err := u.header(ctx)
		if err != nil {
			return u.giveUp(err)
		}
		a, err := u.plan(ctx)
		if err != nil {
			return u.giveUp(err)
		}
		u.forgetCredential()
		u.send(a, header, provider.Answer{Keyed: header[u.t.profile.KeyHeader] != nil, InDoubt: u.inDoubt})
		if u.last = a; a.response != nil {
			u.answered = a
		}
		retry := read || u.repeatable
		switch a.verdict {
		case provider.Done:
			u.outlastStrays(ctx)
			return u.reply(a), nil
		case provider.Rejected, provider.Refused:
			retry = false
		case provider.Busy:
			retry = !a.hopeless
		case provider.Unclear, provider.InProgress:
			u.inDoubt, u.unclearAt = !read, a.ended
		default:
			u.inDoubt, retry = true, false
		}
		// A 409 is also what a repeat of an earlier call gets, if that one took effect.
		if u.happened != nil && a.verdict != provider.Busy && (u.inDoubt || a.status == http.StatusConflict) {
			var found *keystore.Response
			if found, err = u.happened(ctx); found != nil {
				return reply{info: Info{Attempts: u.attempts, Resolved: true}, response: found}, nil
			}
			u.inDoubt = u.inDoubt || err != nil
		}
		if !retry {
			return u.giveUp(err)
		}
		if stop := u.wait(ctx, a.retryAt, keeper{}); stop != nil {
			return u.giveUp(errors.Join(stop, err))
		}
	}
}

// outlastStrays holds back the success of a repeated write while its abandoned copy
// can still arrive, since that copy would undo the caller's next change.
func (u *unkeyedCall) outlastStrays(ctx context.Context) {
	if u.inDoubt && u.happened == nil {
		quiet := u.unclearAt.Add(u.t.config.Retry.AttemptTimeout)
		_ = u.sleep(ctx, earlier(quiet, u.budget.lastStart)) // a success either way
	}
}

func (u *unkeyedCall) reply(a *attempt) reply {
	return reply{info: Info{Attempts: u.attempts, Replayed: a.replayed, RetryAt: a.retryAt}, response: a.response, raw: a.raw}
}

// giveUp returns the last answer where that is the truth, and otherwise an error.
func (u *unkeyedCall) giveUp(stopped error) (reply, error) {
	if !u.inDoubt && u.last != nil && u.last.err == nil && !errors.Is(stopped, context.Canceled) {
		return u.reply(u.last), nil
	}
	e := &Error{Info: Info{Attempts: u.attempts}, Err: stopped, subject: u.subject(), outcome: unkeyedFailure(u.request.method)}
	if u.last != nil {
		e.Err, e.RetryAt = errors.Join(stopped, u.last.err), u.last.retryAt
	}
	if u.answered != nil {
		e.Response = u.answered.response
	}
	if u.inDoubt {
		e.outcome = ErrUnknown
	}
	return reply{}, e
}

// unkeyedFailure is the outcome of a request that had no effect. A read has none,
// so that a failed look-up never passes for a failed payment.
func unkeyedFailure(method string) error {
	if isRead(method) {
		return nil
	}
	return ErrFailed
}
