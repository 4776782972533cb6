package simulation

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/saferetry/saferetry/sandbox"
)

const (
	dialRefused   fault = "dial refused"
	resetAfter    fault = "answer lost"
	unavailable   fault = "gateway 503"
	rateLimited   fault = "429 with Retry-After"
	comeBackLater fault = "503 with Retry-After"
	lateReset     fault = "reset, delivered late"
	lateGateway   fault = "gateway 504, delivered late"
	lateTimeout   fault = "timeout, delivered late"
	gatewayError  fault = "gateway 500"

	slow        fault = "provider is slow"
	declines    fault = "provider declines"
	failsBefore fault = "provider fails before the effect"
	failsAfter  fault = "provider fails after the effect"
)

// plainFaults are those that need no random time.
var plainFaults = []struct {
	fault
	does sandbox.Fault
}{
	{dialRefused, sandbox.RefuseDial()},
	{"request lost", sandbox.ResetBefore()},
	{resetAfter, sandbox.ResetAfter()},
	{"timeout, request lost", sandbox.StallBefore()},
	{"timeout, answer lost", sandbox.StallAfter()},
	{"body cut", sandbox.CutBody()},
	{"body stalls", sandbox.StallBody()},
	{unavailable, sandbox.Unavailable()},
	{gatewayError, sandbox.GatewayAfter(http.StatusInternalServerError, nil, "upstream error")},
	{"gateway 502, answer lost", sandbox.GatewayAfter(http.StatusBadGateway, nil, "<html>Bad Gateway</html>")},
	{"gateway 408, answer lost", sandbox.GatewayAfter(http.StatusRequestTimeout, nil, "")},
	{"gateway 303, answer lost", sandbox.GatewayAfter(http.StatusSeeOther, http.Header{"Location": {"/login"}}, "")},
	{"gateway 200 page", sandbox.Gateway(http.StatusOK, nil, "<html>Sign in</html>")},
	{"gateway 403", sandbox.Gateway(http.StatusForbidden, nil, "<html>Blocked</html>")},
	{"gateway 400 page", sandbox.Gateway(http.StatusBadRequest, nil, "<html>Bad Request</html>")},
}

var (
	serverFaults  = []fault{slow, declines, declines, failsBefore, failsAfter}
	networkFaults = func() []fault {
		all := []fault{rateLimited, comeBackLater, lateReset, lateGateway, lateTimeout}
		for _, p := range plainFaults {
			all = append(all, p.fault)
		}
		return all
	}()
)

// attempt is one request that has left a process.
type attempt struct {
	number  int
	by      *call
	ctx     context.Context
	key     string
	request *request
	version int // of its operation, when it left
	fault   sandbox.Fault
	over    bool // for its sender
	got500  bool // or would have, had the answer arrived
}

// network is one process's way to the provider.
type network struct{ p *process }

// attemptHeader lets the provider's hook find the fault that the sender's dice chose.
const attemptHeader = "X-Attempt"

func (n network) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, w := req.Context(), n.p.w
	c := n.p.callOf(ctx, "")
	body, _ := io.ReadAll(req.Body) // it is in memory
	if err := errors.Join(req.Body.Close(), c.step(beforeSend), ctx.Err()); err != nil {
		return nil, err
	}
	w.mu.Lock()
	a := &attempt{
		number: len(w.attempts), by: c, ctx: ctx, key: req.Header.Get("Idempotency-Key"),
		request: c.op.find(req.URL.Path, body), version: len(c.op.versions) - 1,
	}
	w.attempts = append(w.attempts, a)
	onWire, atServer := w.strike(c.dice, w.network), w.strike(c.dice, w.server)
	a.fault = c.wireFault(onWire).With(c.serverFault(atServer)).With(sandbox.OnCommit(func(sandbox.Effect) {
		w.locked(func() { c.op.checkEffect(a) })
	}))
	a.got500 = onWire == gatewayError || atServer == failsBefore || atServer == failsAfter
	c.log("SENDS #%d: %s under %s, %s [%s] [%s]", a.number, a.request.name, w.key(a.key), c.token, onWire, atServer)
	c.op.checkSend(a)
	latency := c.upTo(oneOf(c.dice, 5*time.Millisecond, 300*time.Millisecond))
	w.mu.Unlock()
	defer w.locked(func() { a.over = true })

	if onWire == lateTimeout {
		<-ctx.Done()
		ctx = context.WithoutCancel(ctx)
	}
	out := req.Clone(ctx)
	out.Body = io.NopCloser(strings.NewReader(a.request.body))
	out.Header.Set(attemptHeader, strconv.Itoa(a.number))
	resp, err := w.provider.Transport().RoundTrip(out)
	if late := sleep(req.Context(), latency); late != nil && onWire != dialRefused {
		return nil, late
	}
	if err == nil {
		if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
			w.locked(func() { c.toldToWait(a, time.Duration(seconds)*time.Second) })
		}
	}
	return resp, err
}

func (w *world) faultFor(r sandbox.Request) sandbox.Fault {
	number, err := strconv.Atoi(r.Header.Get(attemptHeader))
	if err != nil {
		return sandbox.Pass() // a stranger's request
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.attempts[number].fault
}

func (c *call) wireFault(f fault) sandbox.Fault {
	// The transport assumes that an abandoned attempt arrives within one attempt timeout.
	lateBy := c.upTo(c.p.w.retry.AttemptTimeout - time.Millisecond)
	wait := c.upTo(oneOf(c.dice, 3*time.Second, 3*time.Second, time.Minute, time.Minute, time.Hour, 2*keyLifetime))
	switch f {
	case rateLimited:
		return sandbox.RateLimit(wait)
	case comeBackLater:
		return sandbox.Gateway(http.StatusServiceUnavailable, http.Header{"Retry-After": {strconv.Itoa(1 + int(wait.Seconds()))}}, "")
	case lateReset, lateTimeout:
		return sandbox.Late(lateBy)
	case lateGateway:
		return sandbox.Late(lateBy).With(sandbox.Gateway(http.StatusGatewayTimeout, nil, ""))
	}
	for _, p := range plainFaults {
		if p.fault == f {
			return p.does
		}
	}
	return sandbox.Pass()
}

func (c *call) serverFault(f fault) sandbox.Fault {
	w := c.p.w
	switch f {
	case slow:
		most := 5 * time.Minute
		if w.operator || w.reconciler { // "did not happen" assumes that an attempt is over in two minutes
			most = settleTime - w.retry.AttemptTimeout
		}
		then := oneOf(c.dice, sandbox.Pass(), sandbox.Pass(), sandbox.Decline())
		return sandbox.Slow(c.upTo(oneOf(c.dice, w.retry.AttemptTimeout, most))).With(then)
	case declines:
		return sandbox.Decline()
	case failsBefore:
		return sandbox.CrashBefore()
	case failsAfter:
		return sandbox.CrashAfter()
	}
	return sandbox.Pass()
}
