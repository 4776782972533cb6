package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/provider"
	"github.com/saferetry/saferetry/sandbox"
)

// dice is one actor's random stream.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice {
	const spread = 0x9e3779b97f4a7c15 // so that neighbouring seeds share no prefix
	return dice{rand.New(rand.NewPCG(seed*spread, stream*spread))}
}

func (d dice) fork() dice       { return newDice(d.Uint64(), d.Uint64()) }
func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// upTo has a nanosecond's grain, which keeps two actors from waking together.
func (d dice) upTo(most time.Duration) time.Duration { return 1 + time.Duration(d.Int64N(int64(most))) }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// contract is what the checks know of a provider. It comes from the provider's
// page and not from the profile, which is under test.
type contract struct {
	name          string
	profile       func() provider.Profile
	sandbox       func() *sandbox.Provider
	path, another string // two keyed routes, or the same one twice
	body          string // takes a reference, an amount and a recipient
	pinsKeys      bool   // a key belongs to one credential
	absentIsProof bool
}

var contracts = []contract{
	{
		name: "vellus", profile: provider.Vellus, sandbox: sandbox.NewVellus,
		path: "/v2/payment", another: "/v2/payment/recharge", body: `{"ref":%q,"amount":%d,"sellerId":%q}`,
	},
	{
		name: "xfin", profile: provider.Xfin, sandbox: sandbox.NewXfin, pinsKeys: true,
		path: "/v1/payouts", another: "/v1/payouts", body: `{"ref":%q,"amount_brl":%d,"pix_key":%q}`,
	},
	{
		name: "pegavez", profile: provider.PegaVez, sandbox: sandbox.NewPegaVez, pinsKeys: true, absentIsProof: true,
		path: "/api/salons/1/customers", another: "/api/salons/2/customers", body: `{"ref":%q,"credit":%d,"name":%q}`,
	},
}

const (
	keyLifetime = 24 * time.Hour
	keyUsable   = keyLifetime - keyLifetime/24
	settleTime  = 2 * time.Minute
)

// request is one of the things that callers ask for under an ID.
type request struct{ name, path, body string }

// requests returns an operation's usual request, and then the changed ones.
func (c *contract) requests(ref string, invalid bool) []*request {
	all := []*request{
		{"A", c.path, fmt.Sprintf(c.body, ref, 100, "ana")},
		{"B", c.path, fmt.Sprintf(c.body, ref, 200, "ana")},
		{"C", c.another, fmt.Sprintf(c.body, ref, 100, "ana")},
	}
	if c.another == c.path {
		all[2].body = fmt.Sprintf(c.body, ref, 100, "bia")
	}
	if invalid {
		all[0].body = fmt.Sprintf(c.body, ref, -1, "")
	}
	return all
}

// fault names one thing that can go wrong; "" is none.
type fault string

// hazard is how often one kind of step goes wrong, and in which ways.
type hazard struct {
	rate   float64
	faults []fault
}

// newHazard keeps only some of the faults, because rare pairs meet far more often
// in a history that has little else.
func newHazard(d dice, faults []fault, rates ...float64) hazard {
	h := hazard{rate: oneOf(d, rates...), faults: []fault{oneOf(d, faults...)}}
	share := oneOf(d, 1, 3, 8)
	for _, f := range faults {
		if d.oneIn(share) {
			h.faults = append(h.faults, f)
		}
	}
	return h
}

// plan is what a seed fixes before its history starts.
type plan struct {
	*contract
	retry    saferetry.RetryPolicy
	recovery saferetry.RecoveryPolicy

	processes, operations int
	recovers              []bool // by process, while faults last
	reconciler, operator  bool
	purges, rotates       bool
	changes, prepares     bool
	impatient             bool // callers cancel, and set short deadlines

	process, write, read, network, server, callback hazard
}

// crowd is more operations than it takes to close a transport's outage gate.
const crowd = 20

func newPlan(d dice) plan {
	p := plan{
		contract: &contracts[d.IntN(len(contracts))],
		retry: saferetry.RetryPolicy{
			AttemptTimeout: oneOf(d, 2*time.Second, 15*time.Second, 15*time.Second),
			MaxElapsed:     oneOf(d, 5*time.Second, 40*time.Second, 3*time.Minute),
			MaxAttempts:    oneOf(d, 0, 0, 0, 1, 3),
		},
		recovery: saferetry.RecoveryPolicy{
			PollInterval:   oneOf(d, time.Second, 5*time.Second),
			HandlerTimeout: oneOf(d, 5*time.Second, time.Minute),
			SendWithin:     oneOf(d, 20*time.Second, 24*time.Hour, 24*time.Hour),
		},
		processes: 1 + d.IntN(3), operations: oneOf(d, 1, 1, 2, 3),
		reconciler: d.oneIn(3), operator: d.oneIn(3), purges: d.oneIn(3), rotates: d.oneIn(3),
		changes: d.oneIn(2), prepares: d.oneIn(2), impatient: d.oneIn(2),

		process:  newHazard(d, processFaults, 0, 0.01, 0.04, 0.1),
		write:    newHazard(d, writeFaults, 0, 0, 0.05, 0.3),
		read:     newHazard(d, readFaults, 0, 0, 0.02, 0.2),
		network:  newHazard(d, networkFaults, 0.2, 0.5, 0.5, 0.8),
		server:   newHazard(d, serverFaults, 0, 0.3, 0.6),
		callback: newHazard(d, callbackFaults, 0, 0.1, 0.5),
	}
	for range p.processes {
		p.recovers = append(p.recovers, d.oneIn(2))
	}
	p.focus(d)
	return p
}

// focus gives some histories to meetings that chance alone would seldom bring about.
func (p *plan) focus(d dice) {
	late := hazard{0.6, []fault{lateReset, lateGateway, lateTimeout, lateTimeout}}
	switch n := d.IntN(200); {
	case n == 0: // an outage
		p.processes, p.operations = 1, crowd
		p.network = hazard{0.95, []fault{dialRefused, unavailable, resetAfter}}
	case n <= 30: // a rejection overtakes an attempt, whose sender may be gone
		p.network, p.server = late, hazard{0.6, []fault{declines}}
		p.write = oneOf(d, hazard{}, hazard{0.3, []fault{writeFails}})
		p.recovery.PollInterval, p.retry.AttemptTimeout, p.recovers[0] = time.Second, 15*time.Second, true
	case n <= 40: // somebody looks while an attempt is on its way
		p.network, p.server, p.operator = late, hazard{0.7, []fault{slow}}, true
		p.retry.MaxAttempts = 1
	case n <= 52: // a sender wakes up to find that it has been replaced
		p.process, p.processes, p.recovers = hazard{0.2, []fault{stall}}, 3, []bool{true, false, d.oneIn(2)}
	case n <= 62: // a sender cannot store its Retry-After, because the record has moved on
		p.network, p.prepares, p.impatient = hazard{0.9, []fault{rateLimited}}, true, false
		p.write = hazard{0.5, []fault{writeSlow}}
		p.retry = saferetry.RetryPolicy{AttemptTimeout: 2 * time.Second, MaxElapsed: 3 * time.Minute}
	}
}

func (p *plan) String() string {
	return fmt.Sprintf("%s, %d processes, %d operations, reconciler %t\nretry %+v\nrecovery %+v",
		p.name, p.processes, p.operations, p.reconciler, p.retry, p.recovery)
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }
