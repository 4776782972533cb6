package sandbox

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// Fault is what goes wrong with one request. The zero Fault is [Pass]. A Fault
// may be used any number of times.
//
// [Slow], [Decline], [CrashBefore], [CrashAfter] and [OnCommit] act on the
// operation. They do nothing to a request that never runs it, such as a replay.
type Fault struct {
	name string

	wire    wire   // what the client sees
	gateway answer // for wireGateway
	dropped bool   // the provider never gets the request, unless it is late

	late     bool
	lateBy   time.Duration
	slow     time.Duration
	crash    crash
	decline  *rejection
	onCommit func(Effect)
}

type wire int

const (
	wireIntact wire = iota
	wireRefused
	wireReset
	wireStalled
	wireGateway
	wireBodyCut
	wireBodyStalled
)

type crash int

const (
	crashBefore crash = iota + 1
	crashAfter
)

// String names the fault, for logs and assertions.
func (f Fault) String() string { return cmp.Or(f.name, "pass") }

// With combines two faults, as in Slow(time.Minute).With(ResetAfter()). Where
// both decide the same thing, such as what the client sees, g wins.
func (f Fault) With(g Fault) Fault {
	if f.name == "" {
		return g
	}
	if g.name == "" {
		return f
	}
	f.name += " + " + g.name
	if g.wire != wireIntact {
		f.wire, f.gateway, f.dropped = g.wire, g.gateway, g.dropped
	}
	if g.late {
		f.late, f.lateBy = true, g.lateBy
	}
	f.slow = cmp.Or(g.slow, f.slow)
	f.crash = cmp.Or(g.crash, f.crash)
	f.decline = cmp.Or(g.decline, f.decline)
	if g.onCommit != nil {
		f.onCommit = g.onCommit
	}
	return f
}

// Pass lets the request through unharmed.
func Pass() Fault { return Fault{} }

// RefuseDial refuses the connection, so the client can prove that it sent
// nothing. On sockets the connection exists already, and this is [ResetBefore].
func RefuseDial() Fault { return Fault{name: "refuse dial", wire: wireRefused, dropped: true} }

// ResetBefore drops the connection; the provider never gets the request.
func ResetBefore() Fault { return Fault{name: "reset before", wire: wireReset, dropped: true} }

// ResetAfter lets the provider finish, then drops the connection: the answer is lost.
func ResetAfter() Fault { return Fault{name: "reset after", wire: wireReset} }

// StallBefore stays silent until the client gives up; the provider never gets the request.
func StallBefore() Fault { return Fault{name: "stall before", wire: wireStalled, dropped: true} }

// StallAfter lets the provider finish, then stays silent until the client gives up.
func StallAfter() Fault { return Fault{name: "stall after", wire: wireStalled} }

// CutBody delivers the provider's status, headers and half its body, then drops the connection.
func CutBody() Fault { return Fault{name: "cut body", wire: wireBodyCut} }

// StallBody delivers the provider's status, headers and half its body, then
// stays silent until the client gives up.
func StallBody() Fault { return Fault{name: "stall body", wire: wireBodyStalled} }

// Gateway answers in the provider's place; the provider never gets the request.
// The header may be nil. Without a Content-Type, one is sniffed from the body.
func Gateway(status int, header http.Header, body string) Fault {
	a := answer{status: status, header: canonical(header), body: []byte(body)}
	if _, ok := a.header["Content-Type"]; !ok && body != "" {
		a.header.Set("Content-Type", http.DetectContentType(a.body))
	}
	return Fault{name: "gateway " + strconv.Itoa(status), wire: wireGateway, gateway: a, dropped: true}
}

// GatewayAfter lets the provider finish, then answers as [Gateway] does.
func GatewayAfter(status int, header http.Header, body string) Fault {
	f := Gateway(status, header, body)
	f.name += " after"
	f.dropped = false
	return f
}

// Unavailable is a [Gateway] that answers 503.
func Unavailable() Fault { return Gateway(http.StatusServiceUnavailable, nil, "no healthy upstream") }

const badGatewayPage = "<html><body><h1>502 Bad Gateway</h1></body></html>"

// BadGateway is a [Gateway] that answers 502 with an HTML page.
func BadGateway() Fault { return Gateway(http.StatusBadGateway, nil, badGatewayPage) }

// RateLimit is a [Gateway] that answers 429 with a Retry-After of d, rounded up to seconds.
func RateLimit(d time.Duration) Fault {
	seconds := strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
	return Gateway(http.StatusTooManyRequests, http.Header{"Retry-After": {seconds}}, "too many requests")
}

// Slow makes the operation take d. Its key is in progress meanwhile, and its
// effect comes at the end, even if the client has left.
func Slow(d time.Duration) Fault { return Fault{name: "slow " + d.String(), slow: d} }

// Late drops the client's connection at once, yet the request reaches the
// provider d later. To show the client something else, combine it:
// Late(d).With(StallBefore()) is a timeout.
func Late(d time.Duration) Fault {
	return Fault{name: "late " + d.String(), wire: wireReset, late: true, lateBy: d}
}

// CrashBefore fails the operation with a 500 before it has any effect. Vellus
// stores the 500 under the key. Xfin frees the key. Pega Vez keeps the key in
// progress for two minutes, then lets a repeat run.
func CrashBefore() Fault { return Fault{name: "crash before", crash: crashBefore} }

// CrashAfter fails the operation with a 500 after its effect. Vellus stores the
// 500 under the key. Xfin replays the payout. Pega Vez keeps the key in progress
// for two minutes, then answers idempotency_unknown_result.
func CrashAfter() Fault { return Fault{name: "crash after", crash: crashAfter} }

// Decline makes the provider reject the operation, with no effect. Vellus
// answers 402 and stores it. Xfin answers 422 and Pega Vez 409 (slot taken,
// plan_limit or invalid transition, by route), and both free the key, so a
// repeat runs again; [Provider.DeclineIf] declines every time.
func Decline() Fault { return Fault{name: "decline", decline: &rejection{}} }

// DeclineAs is [Decline] with a status, code and title of your choice, in the
// provider's error format. The provider stores it if it stores that status.
func DeclineAs(status int, code, title string) Fault {
	return Fault{name: "decline " + strconv.Itoa(status), decline: &rejection{status, code, title}}
}

// OnCommit calls do once the request's effect is in the ledger and its key is
// settled, before any answer is sent: the moment to kill a worker. The answer
// waits for do to return.
func OnCommit(do func(Effect)) Fault { return Fault{name: "on commit", onCommit: do} }

// NetworkFaults returns the faults that [Provider.Chaos] uses by default: all
// that happen between client and provider, which repeating a request under its
// key always overcomes. Some stall, so the client needs a timeout.
func NetworkFaults() []Fault {
	const delay = 200 * time.Millisecond
	return []Fault{
		RefuseDial(), ResetBefore(), ResetAfter(), StallBefore(), StallAfter(), CutBody(), StallBody(),
		Unavailable(), BadGateway(), RateLimit(time.Second),
		GatewayAfter(http.StatusBadGateway, nil, badGatewayPage),
		Slow(delay), Late(delay),
	}
}
