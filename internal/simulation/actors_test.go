package simulation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

// naming is how an operation's callers identify it.
type naming string

const (
	byID       naming = "named by ID"
	byIDAndKey naming = "named by ID, with the caller's key"
	byKey      naming = "named by the caller's key"
	anonymous  naming = "anonymous"
)

func (w *world) newOperation(d dice, index int) *operation {
	op := &operation{
		w: w, index: index, name: fmt.Sprint("op", index), versions: []*version{{}}, keys: map[string]*keyUse{},
		naming: oneOf(d, byID, byID, byID, byID, byIDAndKey, byIDAndKey, byKey, anonymous),
	}
	op.requests = w.requests(op.name, d.oneIn(8))
	if op.naming == byID || op.naming == byIDAndKey {
		op.id, w.byID[op.name] = op.name, op
	}
	if op.naming == byIDAndKey || op.naming == byKey {
		op.ownKey = "callers-key-" + op.name
		w.keys[op.ownKey] = "own-key"
		if op.keyHasPast = d.oneIn(8); op.keyHasPast {
			w.useKeyElsewhere(op.ownKey, oneOf(d, 100, 999))
		}
	}
	w.reached[string(op.naming)]++
	w.log("world", "%s is %s (used elsewhere: %t)", op.name, op.naming, op.keyHasPast)
	return op
}

// useKeyElsewhere has another program spend a key on a request of its own.
func (w *world) useKeyElsewhere(key string, amount int) {
	req := newRequest(w.ctx, &request{path: w.path, body: fmt.Sprintf(w.body, "stranger", amount, "eva")}, key)
	req.Header.Set("Authorization", "Bearer "+w.tokens.current)
	req.Header.Set("X-Api-Key", w.tokens.current)
	resp, err := w.provider.Transport().RoundTrip(req)
	if err != nil {
		panic(err)
	}
	_ = resp.Body.Close()
}

func newRequest(ctx context.Context, r *request, key string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, sandbox.URL+r.path, strings.NewReader(r.body))
	if err != nil {
		panic(err)
	}
	if req.Header = jsonHeader(); key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	return req
}

// newCall returns a call in any process, or nil if that one is down or, for a role
// that needs it, the operation has no ID yet.
func (w *world) newCall(d dice, r role, op *operation, req *request) *call {
	w.mu.Lock()
	c := oneOf(d, w.running...).newCall(d, r)
	c.op, c.request = op, req
	w.mu.Unlock()
	if c.step("") != nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if op == nil {
		return c
	}
	if op.id == "" && r != caller {
		return nil
	}
	op.calls++
	c.name, c.since = fmt.Sprint(c.name, op.calls), len(op.versions)-1
	if req != nil {
		c.log("begins with request %s", req.name)
	}
	return c
}

// context is the call's, which an impatient caller ends early.
func (c *call) context() (context.Context, context.CancelFunc) {
	w := c.p.w
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx := c.in(c.p.ctx)
	if w.calm || !w.impatient || c.oneIn(2) {
		return context.WithCancel(ctx)
	}
	patience := c.upTo(oneOf(c.dice, 10*time.Millisecond, time.Second, 30*time.Second))
	if c.oneIn(2) {
		w.reached["short deadline"]++
		c.log("has a deadline in %v", patience)
		return context.WithTimeout(ctx, patience)
	}
	w.reached["cancellation"]++
	c.log("will cancel in %v", patience)
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(patience, cancel)
	return ctx, func() { timer.Stop(); cancel() }
}

// customer asks for the operation, and may ask again whatever it is told.
func (op *operation) customer(d dice) {
	w := op.w
	for range oneOf(d, 1, 1, 2, 3) {
		r := op.requests[0]
		if w.changes && d.oneIn(3) {
			r = oneOf(d, op.requests...)
		}
		prepares := w.prepares && (op.naming == byID || op.naming == byIDAndKey) && d.oneIn(2)
		if !prepares || (op.prepare(d, r) && d.oneIn(2)) {
			op.call(d, r)
		}
		if op.naming == anonymous || sleep(w.ctx, d.upTo(oneOf(d, time.Second, time.Minute))) != nil {
			return // a repeat of an anonymous call would be another operation
		}
	}
}

func (op *operation) call(d dice, r *request) outcome {
	c := op.w.newCall(d, caller, op, r)
	if c == nil {
		return ""
	}
	ctx, cancel := c.context()
	defer cancel()
	if op.naming == byID || op.naming == byIDAndKey {
		ctx = saferetry.WithOperation(ctx, op.name)
	}
	return c.hear(c.p.transport.RoundTrip(newRequest(ctx, r, op.ownKey)))
}

func (op *operation) resumer(d dice) {
	if c := op.w.newCall(d, resumer, op, nil); c != nil {
		ctx, cancel := c.context()
		defer cancel()
		c.hear(c.p.transport.Resume(ctx, op.id))
	}
}

// prepare reports whether its transaction committed.
func (op *operation) prepare(d dice, r *request) bool {
	c := op.w.newCall(d, preparer, op, r)
	if c == nil {
		return false
	}
	ctx, tx := c.in(c.p.ctx), &transaction{store: store{c.p}, c: c}
	record, err := c.p.transport.Prepare(ctx, tx, op.name, newRequest(ctx, r, op.ownKey))
	op.w.locked(func() { c.checkPrepared(&record, err) })
	_ = sleep(ctx, d.upTo(oneOf(d, 10*time.Millisecond, 5*time.Second)))
	return tx.end(err == nil && !d.oneIn(4))
}

// operator looks at the ledger and records what is there, whatever the operation's state.
func (op *operation) operator(d dice) {
	w := op.w
	c := w.newCall(d, operator, op, nil)
	if c == nil {
		return
	}
	var res saferetry.Resolution
	w.locked(func() { res = op.truth(d) })
	// A finding grows stale, so the operator gives up on a slow store.
	ctx, cancel := context.WithTimeout(c.in(c.p.ctx), 10*time.Second)
	defer cancel()
	_, err := c.p.transport.Resolve(ctx, op.id, res)
	w.locked(func() {
		if errors.Is(err, saferetry.ErrTooSoon) {
			w.reached["resolve too soon"]++
		}
		c.log("resolves as %q: accepted %t", res.Finding, err == nil)
	})
}

// truth is what the ledger shows now. It needs w.mu.
func (op *operation) truth(d dice) saferetry.Resolution {
	res := saferetry.Resolution{Finding: saferetry.DidNotHappen, Note: "from the ledger"}
	if effects := op.effects(); len(effects) > 0 {
		if res.Finding = saferetry.Happened; d.oneIn(2) {
			res.Resource = fmt.Appendf(nil, `{"id":%q}`, effects[0].ResourceID)
		}
	}
	return res
}

func (w *world) purge(d dice) {
	if c := w.newCall(d, purger, nil, nil); c != nil {
		age := oneOf(d, 0, time.Minute, keyLifetime)
		_, _ = keystore.Purge(c.in(c.p.ctx), store{c.p}, keystore.PurgeOptions{Before: time.Now().Add(-age)})
	}
}

// finishAnonymous resumes what recovery must leave alone.
func (op *operation) finishAnonymous(ctx context.Context, d dice) {
	for op.naming == anonymous && ctx.Err() == nil {
		var wait time.Duration
		var state keystore.State
		op.w.locked(func() { state, wait = op.stored().state, time.Until(op.notBefore) })
		if state != keystore.Pending {
			return
		}
		_ = sleep(ctx, max(wait, time.Minute))
		op.resumer(d)
	}
}

// repeatSuccess checks that a replayed job is told of its success, however late.
func (op *operation) repeatSuccess(d dice) {
	var last *version
	op.w.locked(func() { last = op.stored() })
	if last.state != keystore.Succeeded || op.naming == anonymous {
		return
	}
	_ = sleep(op.w.ctx, oneOf(d, time.Second, 2*keyLifetime))
	if told := op.call(d, last.request); told != succeeded {
		op.w.locked(func() { op.w.violate("it finishes", "%s has succeeded, but a repeat is told %q", op.name, told) })
	}
}
