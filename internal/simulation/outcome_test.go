package simulation

// This file checks what callers and handlers are told, and what is left at the end.

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

// outcome is what a caller makes of a response or an error.
type outcome string

const (
	succeeded  outcome = "succeeded"
	failed     outcome = "failed"
	pending    outcome = "pending"
	unknown    outcome = "unknown"
	mismatched outcome = "mismatch"
	nothing    outcome = "nothing"
)

func outcomeOf(resp *http.Response, err error) outcome {
	switch {
	case err == nil && resp.StatusCode/100 == 2:
		return succeeded
	case err == nil, errors.Is(err, saferetry.ErrFailed):
		return failed
	case errors.Is(err, saferetry.ErrPending):
		return pending
	case errors.Is(err, saferetry.ErrUnknown):
		return unknown
	case errors.Is(err, saferetry.ErrMismatch):
		return mismatched
	}
	return nothing
}

// hear checks a call's result. Calls overlap, so it must have been true at some
// moment during the call.
func (c *call) hear(resp *http.Response, err error) outcome {
	w, op, told := c.p.w, c.op, outcomeOf(resp, err)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(resp.Body)
		err = errors.Join(err, resp.Body.Close())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.p.ctx.Err() != nil {
		return "" // nobody is left to act on it
	}
	w.reached[string(c.role)+" told "+string(told)]++
	c.log("is TOLD %s", told)
	was := func(state keystore.State) bool {
		return op.wasSince(c.since, func(v *version) bool { return v.state == state })
	}
	var founded bool
	switch told {
	case succeeded:
		info, _ := saferetry.InfoOf(resp)
		op.checkHappened(c.name, c.request, body)
		founded = err == nil && (len(body) > 0 || info.Purged || info.Resolved)
	case failed: // every stored failure is held against the ledger, then and later
		founded = was(keystore.Failed)
	case pending: // it invites a repeat, which for an anonymous call is a duplicate
		founded = op.naming != anonymous || c.role != caller || len(op.attempts) == 0
	case unknown:
		founded = was(keystore.Unknown) || op.naming == anonymous
	case mismatched:
		founded = c.metAnotherRequest()
	case nothing: // Resume could not read the record
		founded = c.role == resumer
	}
	if !founded {
		w.violate("the outcome is true", "%s has no ground to be told %s of %s (error: %v)", c.name, told, op.name, err)
	}
	return told
}

func (c *call) metAnotherRequest() bool {
	own := c.request
	return c.op.wasSince(c.since, func(v *version) bool {
		if own == nil && v.state != "" { // Resume takes the first that it finds
			own = v.request
		}
		return v.state != "" && v.request != own
	})
}

// The functions below need w.mu.

// checkHappened holds a success against the ledger. The request and the answer may be nil.
func (op *operation) checkHappened(who string, r *request, answer []byte) {
	switch effects := op.effects(); {
	case len(effects) == 0:
		op.w.violate("the outcome is true", "%s has a success of %s, which had no effect", who, op.name)
	case r != nil && op.find(effects[0].Path, effects[0].Body) != r:
		op.w.violate("the outcome is true", "%s has a success of request %s, but the effect is another's", who, r.name)
	case len(answer) > 0 && !bytes.Contains(answer, []byte(effects[0].ResourceID)):
		op.w.violate("the outcome is true", "%s has an answer that is not the resource of %s: %s", who, op.name, answer)
	}
}

func (c *call) checkPrepared(r *keystore.Record, err error) {
	w := c.p.w
	switch {
	case errors.Is(err, saferetry.ErrMismatch) && !c.metAnotherRequest():
		w.violate("the outcome is true", "%s has no ground to be told of a mismatch", c.name)
	case err == nil && r.State == keystore.Succeeded:
		c.op.checkHappened(c.name, c.request, nil)
	}
}

func (c *call) checkHandlerStart(ctx context.Context) {
	if other := c.op.handling; other != nil && other.Err() == nil && ctx.Err() == nil {
		c.p.w.violate("one handler at a time", "two are at work on %s", c.op.name)
	}
	if ctx.Err() == nil {
		c.op.handling = ctx
	}
}

// checkHandled checks the record that a handler is about to accept.
func (c *call) checkHandled(r *keystore.Record) {
	w, op := c.p.w, c.op
	w.reached["handler told "+string(r.State)]++
	c.log("handler is TOLD %s (v%d)", r.State, r.Version)
	i := slices.IndexFunc(op.versions, func(v *version) bool { return v.number == r.Version && v.created.Equal(r.Created) })
	switch {
	case i < 0 || op.versions[i].state != r.State:
		w.violate("the outcome is true", "the handler is told of a record of %s that was never stored", op.name)
	case r.State == keystore.Pending || r.State == keystore.Prepared:
		w.violate("the outcome is true", "the handler is told of %s, which has no outcome", op.name)
	case i < op.heard:
		w.violate("the outcome is true", "the handler is told an older outcome of %s after a newer one", op.name)
	case r.State == keystore.Succeeded && r.Response != nil:
		op.checkHappened("the handler", op.versions[i].request, r.Response.Body)
	}
	op.heard = i
}

func (op *operation) checkHeard() {
	if op.owed && op.heard < op.outcome {
		op.w.violate("it finishes", "the handler has not heard that %s is %s", op.name, op.versions[op.outcome].state)
	}
}

func (w *world) checkEnd() {
	for _, op := range w.ops {
		v, effects := op.stored(), len(op.effects())
		w.log("world", "%s ends as %q %q, with %d effects", op.name, v.state, v.reason, effects)
		switch {
		case effects > 1:
			w.violate("at most one effect", "%s has %d effects", op.name, effects)
		case effects > 0 && (v.state == "" || v.state == keystore.Failed):
			w.violate("the outcome is true", "%s had an effect, but ends as %q", op.name, v.state)
		case v.state == keystore.Prepared || v.state == keystore.Pending:
			w.violate("it finishes", "%s is still %s", op.name, v.state)
		case !v.due.IsZero():
			w.violate("it finishes", "recovery still has work on %s", op.name)
		case v.state == keystore.Unknown && w.reconciler && !op.inconclusive && op.naming != anonymous:
			w.violate("it finishes", "the reconciler could have settled %s", op.name)
		}
		op.checkHeard()
	}
}
