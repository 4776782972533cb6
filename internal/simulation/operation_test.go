package simulation

// This file follows an operation through the store and the network, and checks each
// write, send and effect as it happens. Everything in it needs w.mu.

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

// operation is one ID, and what the checks know of it.
type operation struct {
	w          *world
	index      int
	name, id   string
	naming     naming
	requests   []*request
	ownKey     string
	keyHasPast bool // another program has used ownKey

	calls     int
	tx        *transaction // holds the row
	versions  []*version   // all that the store has held, starting with nothing
	keys      map[string]*keyUse
	attempts  []*attempt
	notBefore time.Time // the Retry-After that binds everyone

	preparedAt   time.Time       // zero unless it was prepared and has had no outcome since
	owed         bool            // the handler must hear of its outcomes
	outcome      int             // the version that brought the latest outcome
	heard        int             // the version that the handler accepted last
	handling     context.Context // of the handler that is running
	inconclusive bool            // the reconciler was asked, and did not settle it
}

// version is one state of the stored record. Its state is "" if there is none.
type version struct {
	number                   int64
	state                    keystore.State
	reason                   keystore.Reason
	key                      string
	request                  *request
	attempts                 int
	purged                   bool
	created, due, leaseUntil time.Time
	by                       *call
}

// keyUse is the life of one key within one record.
type keyUse struct {
	request  *request  // what was sent under it
	first    time.Time // when its first attempt was announced
	lastSent time.Time
	tokens   []string // with which its attempts were announced
}

func (op *operation) stored() *version { return op.versions[len(op.versions)-1] }

// find returns the caller's request that has this path and body.
func (op *operation) find(path string, body []byte) *request {
	for _, r := range op.requests {
		if r.path == path && r.body == string(body) {
			return r
		}
	}
	op.w.violate("the same bytes", "nobody asked for %s %s under %s", path, body, op.name)
	return &request{"?", path, string(body)}
}

// effects returns the operation's part of the ledger.
func (op *operation) effects() []sandbox.Effect {
	return slices.DeleteFunc(op.w.provider.Ledger(), func(e sandbox.Effect) bool {
		return !slices.ContainsFunc(op.requests, func(r *request) bool { return r.body == string(e.Body) })
	})
}

// observe takes note of a write that has landed.
func (op *operation) observe(c *call, r *keystore.Record) {
	w, old := op.w, op.stored()
	v := &version{
		number: r.Version, state: r.State, reason: r.Reason, key: r.Key, request: old.request, attempts: r.Attempts,
		purged: r.Purged, created: r.Created, due: r.Due, leaseUntil: r.LeaseUntil, by: c,
	}
	if len(r.Request.Body) > 0 {
		v.request = op.find(strings.TrimPrefix(r.Request.URL, sandbox.URL), r.Request.Body)
	}
	op.versions = append(op.versions, v)
	close(w.written)
	w.written = make(chan struct{})
	if v.state == "" {
		op.deleted(c, old)
		return
	}
	w.log(c.name, "%s stored v%d: %s %q, %s under %s, attempt %d, lease %v, due %v", op.name, v.number, v.state, v.reason,
		v.request.name, w.key(v.key), v.attempts, offset(v.leaseUntil), offset(v.due))
	op.notBefore = later(op.notBefore, c.notBefore)
	op.checkChange(old, v)

	if v.state == keystore.Pending && v.attempts > old.attempts {
		if op.keys[v.key] == nil {
			op.keys[v.key] = &keyUse{first: r.Updated}
		}
		op.keys[v.key].tokens = append(op.keys[v.key].tokens, c.token)
		if c.claim = v; old.by != c && !old.leaseUntil.IsZero() {
			w.reached["lease taken over"]++
		}
	}
	if v.state == keystore.Prepared && c.role == preparer && old.state != keystore.Prepared {
		op.preparedAt = r.Updated
	}
	op.owed = op.owed || c.role == preparer
	if v.state != old.state || v.reason != old.reason {
		w.reached[strings.TrimSpace(string(v.state)+" "+string(v.reason))]++
		if v.state.Settled() || v.state == keystore.Unknown {
			op.checkOutcome(old, v)
			op.outcome, op.preparedAt = len(op.versions)-1, time.Time{}
			op.owed = op.owed || c.role == worker || c.role == operator
		}
	}
}

// offset is how far off a time is, or zero for the zero time.
func offset(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return time.Until(t).Round(time.Millisecond)
}

// deleted checks a purge. The caller's key can then be adopted as a new one, so the
// provider must have forgotten it too.
func (op *operation) deleted(c *call, old *version) {
	w := op.w
	w.log(c.name, "%s is deleted", op.name)
	w.reached["failure purged"]++
	switch use := op.keys[op.ownKey]; {
	case old.state != keystore.Failed:
		w.violate("at most one effect", "%s was purged while %s", op.name, old.state)
	case use != nil && time.Since(use.lastSent) < keyLifetime:
		w.violate("at most one effect", "%s was purged while the provider may know its caller's key", op.name)
	}
	op.checkHeard()
	op.owed = false
	delete(op.keys, op.ownKey)
}

func (op *operation) checkChange(old, v *version) {
	w, c := op.w, v.by
	closed := old.state == "" || old.state == keystore.Failed
	switch {
	case old.state == keystore.Succeeded && v.state != keystore.Succeeded:
		w.violate("the outcome is true", "%s had succeeded, and is now %s", op.name, v.state)
	case closed && (v.state == keystore.Pending || v.state == keystore.Prepared) && c.role != caller && c.role != preparer:
		w.violate("the outcome is true", "%s had failed, and %s reopened it with no new call", op.name, c.name)
	case !closed && v.request != old.request:
		w.violate("one ID, one request", "%s was %s with request %s, and now holds %s", op.name, old.state, old.request.name, v.request.name)
	case closed && old.state != v.state && c.request != nil && v.request != c.request:
		w.violate("one ID, one request", "%s asked for %s, but stored %s", c.name, c.request.name, v.request.name)
	case v.state == keystore.Pending && v.attempts > old.attempts && old.by != c && time.Now().Before(old.leaseUntil):
		w.violate("one sender", "%s took %s during another's lease", c.name, op.name)
	case v.purged && !old.purged:
		w.reached["success purged"]++
		op.checkHeard()
	}
}

// checkOutcome holds a new outcome against the ledger, and its reason against the history.
func (op *operation) checkOutcome(old, v *version) {
	w, use := op.w, op.keys[v.key]
	switch v.state {
	case keystore.Succeeded:
		op.checkHappened("the store", v.request, nil)
	case keystore.Failed:
		if len(op.effects()) > 0 {
			w.violate("the outcome is true", "%s is stored as failed, but had an effect", op.name)
		}
	}
	justified := v.state != keystore.Unknown
	switch v.reason {
	case keystore.KeyExpired:
		justified = use != nil && time.Since(use.first) >= keyUsable
	case keystore.CredentialChanged:
		justified = w.pinsKeys && use != nil && use.tokens[len(use.tokens)-1] != v.by.token
	case keystore.Mismatch:
		justified = op.keyHasPast && v.key == op.ownKey
	case keystore.CannotTell:
		justified = w.name != "xfin" && slices.ContainsFunc(op.attempts, func(a *attempt) bool { return a.key == v.key && a.got500 })
	case keystore.NeverSent:
		justified = old.state == keystore.Prepared && time.Since(op.preparedAt) >= w.recovery.SendWithin
	case keystore.Unavailable:
		justified = op.preparedAt.IsZero()
	case keystore.Resolved:
		justified = v.by.role == operator || v.state == keystore.Succeeded || w.absentIsProof
		if v.by.role != operator {
			w.reached["reconciled as "+string(v.state)]++
		}
	}
	if !justified {
		w.violate("it finishes", "nothing justifies that %s is %s with reason %q", op.name, v.state, v.reason)
	}
}

func (op *operation) checkSend(a *attempt) {
	w, c, now := op.w, a.by, time.Now()
	claim, use := c.claim, op.keys[a.key]
	c.claim = nil
	rival := slices.IndexFunc(op.attempts, func(b *attempt) bool { return !b.over && b.ctx.Err() == nil })
	op.attempts = append(op.attempts, a)
	switch wait := later(op.notBefore, c.notBefore).Sub(now); {
	case claim == nil || claim.key != a.key || claim.request != a.request || use == nil:
		w.violate("write first", "no durable record announces #%d", a.number)
	case c.request != nil && c.request != a.request:
		w.violate("the same bytes", "%s asked for %s, but sent %s", c.name, c.request.name, a.request.name)
	case use.request != nil && use.request != a.request:
		w.violate("one key, one body", "%s carried %s, and now %s", w.key(a.key), use.request.name, a.request.name)
	case rival >= 0:
		w.violate("one sender", "#%d left while #%d was in flight", a.number, op.attempts[rival].number)
	case op.stored() != claim && op.stored().state != keystore.Succeeded && op.stored().by.role != preparer:
		w.violate("one sender", "#%d left after its sender had lost %s", a.number, op.name)
	case wait > time.Microsecond: // the grain of stored times
		w.violate("Retry-After is kept", "#%d left %v early", a.number, wait)
	case op.naming == anonymous && c.role == worker:
		w.violate("at most one effect", "recovery sent %s, whose caller may have repeated it", op.name)
	default:
		use.request, use.lastSent = a.request, now
	}
}

// toldToWait notes a Retry-After. It binds the call at once, and the others as soon
// as the call has been able to write.
func (c *call) toldToWait(a *attempt, d time.Duration) {
	if use := c.op.keys[a.key]; use != nil {
		c.notBefore = time.Now().Add(min(d, time.Until(use.first.Add(keyLifetime))))
		c.log("is told to wait %v", d)
	}
}

func (op *operation) checkEffect(a *attempt) {
	w := op.w
	w.log("provider", "%s EFFECT of #%d", op.name, a.number)
	if a.over {
		w.reached["effect after its sender gave up"]++
	}
	if len(op.effects()) > 1 {
		w.violate("at most one effect", "%s has a second effect", op.name)
	}
	if op.wasSince(a.version, func(v *version) bool { return v.state == keystore.Failed }) {
		w.violate("the outcome is true", "#%d of %s had an effect after it was stored as failed", a.number, op.name)
	}
}

func (op *operation) wasSince(from int, is func(*version) bool) bool {
	return slices.ContainsFunc(op.versions[from:], is)
}
