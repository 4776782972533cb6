package saferetry

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// Info says how a call went. Results and errors carry one, and [InfoOf] gives it
// for a response.
type Info struct {
	ID, Key  string         // empty for a request that takes no key
	State    keystore.State // empty if there is no record, or the store could not say
	Attempts int            // for an operation, over all its calls
	Replayed bool           // the answer is an earlier one, from the provider or from the store
	RetryAt  time.Time      // the earliest useful time to repeat the call; zero if there is none

	Resolved bool // the outcome comes from Resolve, the reconciler or a check, not from the provider's answer
	Purged   bool // the answer's body was purged from the store
}

type infoKey struct{}

// InfoOf returns the Info of a response that came through a [Transport], and false
// for any other response.
func InfoOf(resp *http.Response) (Info, bool) {
	if resp == nil || resp.Request == nil {
		return Info{}, false
	}
	if info, ok := resp.Request.Context().Value(infoKey{}).(*Info); ok {
		return *info, true
	}
	return Info{}, false
}

// reply is an answer that is the truth: a success, or the provider's answer to a failure.
type reply struct {
	info     Info
	response *keystore.Response // nil if raw streams
	raw      *http.Response     // nil if response comes from the store
	reason   keystore.Reason    // of a failed operation
}

// report turns the record, and what stopped the call, into what the caller is told.
func (k *keyedCall) report(stopped error) (reply, error) {
	r := &k.record
	info := Info{ID: r.ID, Key: r.Key, State: r.State, Attempts: r.Attempts, Resolved: r.Reason == keystore.Resolved, Purged: r.Purged}
	if errors.Is(stopped, errOtherRequest) {
		return reply{}, mismatch(r, k.intent.owner)
	}
	if r.NotBefore.After(k.started) {
		info.RetryAt = r.NotBefore
	}
	fresh := k.last != nil && k.last.response != nil && k.last.response == r.Response
	if r.State == keystore.Succeeded && !k.stale {
		return k.reply(info, fresh), nil
	}
	e := &Error{Info: info, Response: r.Response, Err: stopped, namedByKey: k.intent.namedByKey, attempted: k.last != nil}
	switch {
	case k.stale:
		e.outcome, e.Resolved = ErrPending, false
		if r.State != keystore.Pending {
			e.State = ""
		}
	case r.State == keystore.Failed:
		answered := r.Response != nil && r.Reason != keystore.NeverSent
		if answered && (stopped == nil || fresh && !errors.Is(stopped, context.Canceled)) {
			return k.reply(info, fresh), nil
		}
		e.outcome, e.reason = ErrFailed, r.Reason
	case r.State == keystore.Unknown:
		e.outcome, e.reason = ErrUnknown, r.Reason
	default:
		e.outcome = ErrPending
	}
	if k.last != nil {
		if e.Err = errors.Join(stopped, k.last.err); k.last.response != nil && k.stale {
			e.Response = k.last.response
		}
	}
	// Even unsent, a record that may have been stored can be resumed, beside a repeat's new key.
	e.anonymous = k.intent.anonymous && (k.last != nil || k.stale)
	if !k.intent.matches(r) {
		e.Response, e.Key = nil, "" // they belong to the request that failed before this one
	}
	if e.outcome == ErrPending { //nolint:errorlint // set just above
		if e.anonymous {
			e.outcome = ErrUnknown
		}
		e.RetryAt = later(later(e.RetryAt, r.Due), now())
	}
	e.subject = k.subject()
	return reply{}, e
}

func (k *keyedCall) reply(info Info, fresh bool) reply {
	if fresh {
		info.Replayed = k.last.replayed
		return reply{info, k.last.response, k.last.raw, k.record.Reason}
	}
	info.Replayed = true
	stored := k.record.Response
	if stored == nil {
		stored = &keystore.Response{StatusCode: http.StatusOK}
	}
	if stored.Header == nil {
		stored.Header = http.Header{}
	}
	if marks := k.t.profile.ReplayHeaders; len(marks) > 0 {
		stored.Header.Set(marks[0], "true")
	}
	return reply{info: info, response: stored, reason: k.record.Reason}
}

// mismatch shows a record of another account or provider by its state alone.
func mismatch(r *keystore.Record, owner string) *Error {
	e := &Error{Info: Info{ID: r.ID, State: r.State}, cause: ErrMismatch, subject: operationSubject(r.ID)}
	if e.foreign = r.Owner != owner; !e.foreign {
		e.Key, e.Attempts = r.Key, r.Attempts
	}
	return e
}

// http dresses the reply as the response to req.
func (r *reply) http(req *http.Request) *http.Response {
	resp := r.raw
	if resp == nil {
		code := r.response.StatusCode
		resp = &http.Response{
			StatusCode: code, Status: strconv.Itoa(code) + " " + http.StatusText(code),
			Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: r.response.Header,
		}
	}
	d := &dress{Context: req.Context(), info: r.info}
	if b := &d.body; r.response != nil {
		b.truncated = r.response.Truncated
		b.data.Reset(r.response.Body)
		resp.Body, resp.ContentLength, resp.TransferEncoding = b, int64(len(r.response.Body)), nil
		if b.truncated {
			resp.ContentLength = -1
			resp.Header.Del("Content-Length")
		}
	}
	d.request = *req.WithContext(d)
	resp.Request = &d.request
	return resp
}

// dress is all that a response gains, in one allocation. It is also the context of
// the response's request, where [InfoOf] looks.
type dress struct {
	context.Context
	info    Info
	body    storedBody
	request http.Request
}

func (d *dress) Value(key any) any {
	if key == (infoKey{}) {
		return &d.info
	}
	return d.Context.Value(key)
}
