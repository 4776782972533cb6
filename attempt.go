package saferetry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// attempt is one send, and what came of it.
type attempt struct {
	started, deadline, ended time.Time

	verdict  provider.Verdict
	status   int                // also of an answer whose body was cut
	response *keystore.Response // nil unless the answer is complete
	raw      *http.Response     // as Base returned it
	err      error
	replayed bool
	retryAt  time.Time // from Retry-After
	hopeless bool      // not sent, and waiting will not help

	wire wire
}

// mayStillRun reports whether the provider may yet be working on this very attempt.
func (a *attempt) mayStillRun() bool {
	switch a.verdict {
	case provider.Done, provider.Rejected, provider.Refused, provider.Busy, provider.InProgress, provider.Mismatch:
		return false
	case provider.CannotTell:
		return a.status >= 500
	}
	return true
}

// unavailable reports whether the status asks to come back later.
func unavailable(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented
}

var (
	errAttemptTimeout = fmt.Errorf("the attempt timed out: %w", context.DeadlineExceeded)
	errResent         = errors.New("the request went out on more than one connection")
)

// send makes one attempt and judges it. facts holds what the answer cannot show.
func (c *call) send(a *attempt, header http.Header, facts provider.Answer) {
	c.attempts++
	ctx := c.emit(c.caller, Event{Kind: AttemptStarted})
	w := &a.wire
	c.exchange(ctx, a, header)
	a.ended = now()

	switch {
	case a.err != nil && a.status == 0 && w.notSent():
		_, a.hopeless = errors.AsType[*tls.CertificateVerificationError](a.err)
		a.verdict = provider.Busy
	case a.err != nil:
		a.verdict = provider.Unclear
	case isRead(c.request.method):
		a.verdict = readVerdict(a.status)
	default:
		facts.Status, facts.Header, facts.RequestBody = a.status, a.raw.Header, c.request.body
		facts.Body, facts.Truncated = a.response.Body, a.response.Truncated
		a.verdict, a.replayed = c.t.profile.Judge(facts), c.t.profile.IsReplay(a.status, a.raw.Header)
		if w.conns.Load() > 1 && a.verdict != provider.Done && a.verdict != provider.Mismatch {
			a.verdict, a.err = provider.Unclear, errResent // the answer says nothing of the earlier copy
		}
	}
	if a.raw != nil && (a.verdict == provider.Busy || a.verdict == provider.InProgress || a.verdict == provider.Unclear) {
		a.retryAt = retryAfter(a.raw.Header, a.ended)
	}
	if a.err == nil && !unavailable(a.status) {
		c.t.gate.answered()
	} else if ctx.Err() == nil {
		c.t.gate.failed(c.subject())
	}
	c.emit(ctx, Event{Kind: AttemptEnded, Verdict: a.verdict, Status: a.status, Err: a.err, Duration: a.ended.Sub(a.started)})
}

func readVerdict(status int) provider.Verdict {
	switch {
	case unavailable(status):
		return provider.Busy
	case status >= 400:
		return provider.Refused
	}
	return provider.Done
}

// exchange sends the request and reads the answer, by the attempt's deadline.
func (c *call) exchange(ctx context.Context, a *attempt, header http.Header) {
	sendCtx, cancel, keep := attemptContext(ctx, a.deadline, c.streams)
	rt := c.t.base.acquire()
	defer c.t.base.release()
	req := c.request.build(header)
	c.t.base.avoidStalled(&req)
	if !c.streams {
		delete(header, "Accept-Encoding") // so that net/http decompresses, and codes can be read
	}
	if !isRead(req.Method) {
		c.stopHiddenResends(&req, rt, &a.wire, cancel)
	}
	a.raw, a.err = rt.RoundTrip(req.WithContext(a.wire.watch(sendCtx))) //nolint:bodyclose // readResponse or the caller closes it
	switch {
	case a.err != nil:
		a.raw = nil
	case a.raw == nil:
		a.err = errors.New("the Base transport returned neither a response nor an error")
	case a.raw.StatusCode == http.StatusSwitchingProtocols && !c.streams:
		a.status, a.err = a.raw.StatusCode, errors.Join(errors.New("the answer switched protocols"), a.raw.Body.Close())
	default:
		if a.status = a.raw.StatusCode; a.raw.Body == nil {
			a.raw.Body = http.NoBody
		}
		if c.streams && !unavailable(a.status) && keep() {
			a.raw.Body = &streamedBody{a.raw.Body, cancel}
			return
		}
		a.response, a.err = c.t.readResponse(a.raw)
	}
	if a.err != nil && errors.Is(context.Cause(sendCtx), context.DeadlineExceeded) {
		a.err = errAttemptTimeout
		c.t.base.stalled.Store(true)
	}
	cancel()
	if inner, ok := errors.AsType[*url.Error](a.err); ok {
		a.err = inner.Err // its text holds the query
	}
}

// attemptContext ends at the deadline. For a stream, keep lifts the deadline, and
// reports whether it was in time.
func attemptContext(parent context.Context, deadline time.Time, stream bool) (ctx context.Context, cancel func(), keep func() bool) {
	if !stream {
		ctx, cancel = context.WithDeadline(parent, deadline)
		return ctx, cancel, nil
	}
	ctx, stop := context.WithCancelCause(parent)
	timer := time.AfterFunc(time.Until(deadline), func() { stop(errAttemptTimeout) })
	return ctx, func() { timer.Stop(); stop(nil) }, timer.Stop
}

// stopHiddenResends keeps net/http from sending a write again by itself. With a
// body, the missing GetBody does that.
func (c *call) stopHiddenResends(req *http.Request, rt http.RoundTripper, w *wire, cancel func()) {
	if req.ContentLength > 0 {
		return
	}
	keyed := c.request.route != ""
	if !keyed {
		w.onResend = cancel // HTTP/2 resends any request with no body after some stream errors
	}
	// HTTP/1 resends when it finds one of these names in canonical form. A wrapper or
	// a mock would miss the other spelling, so it keeps that form where the key makes
	// a resend harmless; the count of connections still tells.
	if _, direct := rt.(*http.Transport); direct || !keyed {
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if values, ok := req.Header[name]; ok {
				delete(req.Header, name)
				req.Header[strings.ToLower(name)] = values
			}
		}
	}
}

// wire watches net/http for the only proof that a request was not sent.
type wire struct {
	trace    httptrace.ClientTrace
	dialled  atomic.Bool
	conns    atomic.Int32
	onResend func()
}

func (w *wire) watch(ctx context.Context) context.Context {
	w.trace.GetConn = func(string) { w.dialled.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) {
		if w.conns.Add(1) > 1 && w.onResend != nil {
			w.onResend()
		}
	}
	return httptrace.WithClientTrace(ctx, &w.trace)
}

// notSent is true only if a connection was sought and none was had. Under a Base
// that fires no hooks, it is never true.
func (w *wire) notSent() bool { return w.dialled.Load() && w.conns.Load() == 0 }
