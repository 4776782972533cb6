package sandbox

import (
	"net/http"
	"net/url"
	"slices"
	"time"
)

// Kind says what an [Effect] did.
type Kind string

// The kinds of effect: four of Vellus, one of Xfin, five of Pega Vez.
const (
	KindPayment        Kind = "payment"
	KindReversal       Kind = "reversal"
	KindRecharge       Kind = "recharge"
	KindRechargeCancel Kind = "recharge cancel"

	KindPayout Kind = "payout"

	KindAppointment       Kind = "appointment"
	KindCustomer          Kind = "customer"
	KindReschedule        Kind = "reschedule"
	KindAppointmentCancel Kind = "appointment cancel"
	KindStatusChange      Kind = "status change"
)

// Effect is something that really happened at the provider, whatever the client
// was told. Replays and rejections have none.
type Effect struct {
	Time       time.Time
	Kind       Kind
	Method     string
	Path       string // as sent, still escaped
	Key        string // empty if none was sent, or the route ignores keys
	Credential string // the token or API key, without "Bearer "
	ResourceID string // the "id" in the provider's answer
	Body       []byte // of the request; do not modify
}

// Field returns a top-level member of the request's JSON body: a string without
// its quotes, any other value as written, and "" if there is none.
func (e Effect) Field(name string) string { return field(e.Body, name) }

// Request is one attempt to reach the provider, a refused dial included. Its
// Query, Header and Body are shared; do not modify them.
type Request struct {
	Time       time.Time
	Method     string
	Path       string // as sent, still escaped
	Query      url.Values
	Header     http.Header
	Body       []byte
	Key        string // the first Idempotency-Key header
	Credential string // the token or API key, without "Bearer "

	// Hooks and rules see the fields below empty.

	Fault          Fault
	Status         int // sent to the client, by provider or gateway; 0 if none was
	ProviderStatus int // answered by the provider, even if lost; 0 if it has not answered
}

// Field is [Effect.Field] for a request.
func (r Request) Field(name string) string { return field(r.Body, name) }

// IsWrite reports whether the method is anything but GET and HEAD.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// Ledger returns a copy of every effect so far, oldest first.
func (p *Provider) Ledger() []Effect {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ledger)
}

// Requests returns a copy of the request log, oldest first.
func (p *Provider) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := make([]Request, len(p.log))
	for i, r := range p.log {
		requests[i] = *r
	}
	return requests
}

// Counts returns the number of requests and of effects so far, in constant
// time. Requests that the log did not keep are counted too.
func (p *Provider) Counts() (requests, effects int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received, len(p.ledger)
}

// KeepRequests bounds the request log to the latest n. Zero turns the log off;
// a negative n, the default, keeps everything.
func (p *Provider) KeepRequests(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logLimit = n
	p.trimLog()
}

func (p *Provider) trimLog() {
	if excess := len(p.log) - p.logLimit; p.logLimit >= 0 && excess > 0 {
		clear(p.log[:excess])
		p.log = p.log[excess:]
	}
}
