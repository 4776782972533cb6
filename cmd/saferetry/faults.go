package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/saferetry/saferetry/sandbox"
)

// namedFault is a fault that the sandbox can be told to produce.
type namedFault struct {
	name, help string
	fault      sandbox.Fault
	only       string // the one provider that has it
}

var namedFaults = []namedFault{
	{"pass", "nothing goes wrong", sandbox.Pass(), ""},
	{"decline", "the provider says no", sandbox.Decline(), ""},
	{"crash-before", "a 500, with no effect; at Vellus, an unknown result", sandbox.CrashBefore(), ""},
	{"crash-after", "a 500 after the effect; an unknown result at Vellus, and after 2 min at Pega Vez", sandbox.CrashAfter(), ""},
	{"unknown-result", "Pega Vez only: crash-after, without the wait", sandbox.CrashAfter().With(sandbox.GatewayAfter(
		http.StatusConflict, http.Header{"Content-Type": {"application/problem+json"}},
		`{"title":"A operação chegou a gravar, mas a resposta se perdeu.","status":409,"code":"idempotency_unknown_result"}`)), "pegavez"},
	{"reset-before", "the connection drops, with no effect", sandbox.ResetBefore(), ""},
	{"reset-after", "the connection drops after the effect", sandbox.ResetAfter(), ""},
	{"stall-after", "silence after the effect", sandbox.StallAfter(), ""},
	{"unavailable", "a gateway's 503", sandbox.Unavailable(), ""},
	{"rate-limit", "a 429, with Retry-After: 5", sandbox.RateLimit(5 * time.Second), ""},
}

func faultHelp() string {
	var lines []string
	for _, f := range namedFaults {
		lines = append(lines, fmt.Sprintf("  %-15s %s", f.name, f.help))
	}
	return strings.Join(lines, "\n")
}

// planFaults queues each provider=fault.
func planFaults(fakes []*fake, specs []string) error {
	for _, spec := range specs {
		who, what, _ := strings.Cut(spec, "=")
		p := slices.IndexFunc(fakes, func(f *fake) bool { return f.name == foldName(who) })
		i := slices.IndexFunc(namedFaults, func(f namedFault) bool { return foldName(f.name) == foldName(what) })
		switch {
		case p < 0:
			return fmt.Errorf("--fault %q: give vellus, xfin or pegavez, then = and a fault, as in vellus=crash-after", spec)
		case i < 0:
			return fmt.Errorf("--fault %q: there is no such fault; saferetry sandbox --help lists them", spec)
		case namedFaults[i].only != "" && namedFaults[i].only != fakes[p].name:
			return fmt.Errorf("--fault %q: only %s has that answer; try crash-after", spec, namedFaults[i].only)
		}
		fakes[p].plan.queue = append(fakes[p].plan.queue, namedFaults[i].fault)
	}
	return nil
}

// faultPlan gives its faults to operations, not to requests, so that a retry does
// not use up the fault that was meant for the next order.
type faultPlan struct {
	writeOnly bool

	mu      sync.Mutex
	queue   []sandbox.Fault
	struck  []string // keys
	writers []string // credentials
}

func (p *faultPlan) pick(r sandbox.Request) (fault sandbox.Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wrote := slices.Contains(p.writers, r.Credential)
	switch {
	case !r.IsWrite() && wrote:
		return sandbox.Gateway(http.StatusForbidden, nil, "this credential has written, and the sandbox runs with --write-only-tokens")
	case !r.IsWrite():
		return sandbox.Pass()
	case p.writeOnly && !wrote:
		p.writers = append(p.writers, r.Credential)
	}
	if len(p.queue) > 0 && (r.Key == "" || !slices.Contains(p.struck, r.Key)) {
		fault, p.queue, p.struck = p.queue[0], p.queue[1:], append(p.struck, r.Key)
	}
	return fault
}
