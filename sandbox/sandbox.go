// Package sandbox fakes the Vellus, Xfin and Pega Vez APIs for tests.
//
// A [Provider] keeps idempotency keys as the provider's own page describes,
// writes each real effect to a ledger, and fails on demand with a [Fault]. A
// test makes its calls, then compares what it was told with [Provider.Ledger].
//
// Reach a Provider in memory through [Provider.Transport], on loopback through
// [Provider.Listen], or as an [net/http.Handler] under a server of your own. All
// time comes from package time, so in a testing/synctest bubble a key expires
// at no cost; create the Provider inside the bubble and use its Transport.
package sandbox

import (
	"math/rand/v2"
	"sync"
)

// Provider is one fake API, with its own keys, resources and ledger. It is safe
// for concurrent use. It runs goroutines only while it listens or has delayed
// work to do.
type Provider struct {
	contract *contract
	closed   chan struct{}

	mu        sync.Mutex
	keys      map[keyID]*entry
	resources resources
	revoked   map[string]bool
	declineIf func(Request) bool

	ledger   []Effect
	log      []*Request
	logLimit int // negative: no limit
	received int

	writeScript, readScript []Fault
	inject                  func(Request) Fault
	chaos                   *chaos

	stopServers []func()
	delayed     int       // goroutines that hold a slow or late request
	idle        sync.Cond // signalled when delayed falls to zero
}

func newProvider(c *contract) *Provider {
	p := &Provider{
		contract:  c,
		closed:    make(chan struct{}),
		keys:      map[keyID]*entry{},
		revoked:   map[string]bool{},
		resources: resources{},
		logLimit:  -1,
	}
	p.idle.L = &p.mu
	return p
}

// Script queues faults for the next writes, one each, in order of arrival. A
// write is any request but GET and HEAD. A scripted fault, even [Pass], comes
// before [Provider.Inject] and [Provider.Chaos].
func (p *Provider) Script(faults ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writeScript = append(p.writeScript, faults...)
}

// ScriptReads is [Provider.Script] for GET and HEAD requests.
func (p *Provider) ScriptReads(faults ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readScript = append(p.readScript, faults...)
}

// Inject lets pick choose the fault for every read and write that has no
// scripted one; [Pass] leaves the choice to [Provider.Chaos]. Concurrent
// requests call pick concurrently, and it may call the Provider's methods.
// A nil pick removes the hook.
func (p *Provider) Inject(pick func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inject = pick
}

// Chaos gives each write one of faults, chosen evenly, with probability rate
// (0 to 1). The same seed and order of arrival give the same faults. With none
// listed it uses [NetworkFaults]. A rate of 0 turns it off.
func (p *Provider) Chaos(seed uint64, rate float64, faults ...Fault) {
	if len(faults) == 0 {
		faults = NetworkFaults()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.chaos = &chaos{random: rand.New(rand.NewPCG(seed, seed)), rate: rate, faults: faults}
}

type chaos struct {
	random *rand.Rand
	rate   float64
	faults []Fault
}

func (c *chaos) next() Fault {
	if c == nil || c.random.Float64() >= c.rate {
		return Pass()
	}
	return c.faults[c.random.IntN(len(c.faults))]
}

// DeclineIf makes the provider reject, as [Decline] does, every write that rule
// reports, each time that write runs. Concurrent requests call rule
// concurrently. A nil rule removes it.
func (p *Provider) DeclineIf(rule func(Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.declineIf = rule
}

// Revoke makes the provider answer 401 to a token or API key, given without
// "Bearer ". Until then, any credential that is not empty is accepted.
func (p *Provider) Revoke(credential string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.revoked[credential] = true
}

// Restore undoes [Provider.Revoke]. The credential's keys are as they were.
func (p *Provider) Restore(credential string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.revoked, credential)
}

// Wait returns once every [Slow] and [Late] request has run to its end, so that
// the ledger holds all that the requests sent so far will cause.
func (p *Provider) Wait() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.delayed > 0 {
		p.idle.Wait()
	}
}

// Close stops listening, drops stalled connections, discards slow and late
// requests that have not run yet, and waits for their goroutines. Later
// requests are refused; the ledger and the request log stay readable. Close may
// be called twice, but neither it nor Wait from an [OnCommit] callback.
func (p *Provider) Close() {
	p.mu.Lock()
	if !p.isClosed() {
		close(p.closed)
	}
	stopServers := p.stopServers
	p.stopServers = nil
	p.mu.Unlock()

	for _, stop := range stopServers {
		stop()
	}
	p.Wait()
}

func (p *Provider) isClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}
