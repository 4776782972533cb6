package saferetry

// This file is the state table. Its functions depend on their arguments alone, and
// leave time, randomness and storage to their caller. A record is large, so most turn
// the caller's draft of it into the next one in place. None writes to what the draft's
// slices and pointers share with its original.

import (
	"net/http"
	"slices"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// rules holds what the state table needs from a profile and a configuration.
type rules struct {
	keyTTL         time.Duration
	attemptTimeout time.Duration
	marksReplays   bool // on rejections too
	reconciles     bool
}

// step is what a call does about the record that it finds.
type step int

const (
	stepSend     step = iota
	stepWait          // for another sender, or for the provider's Retry-After
	stepReport        // the record holds the outcome
	stepMismatch      // the ID names another request
)

// decide picks the next step. A call that has waited for another sender takes
// that sender's failure as its own outcome.
func decide(r *keystore.Record, in *intent, waited bool, now time.Time) step {
	same := in.matches(r)
	switch {
	case r.Version == 0:
		return stepSend
	case !same && (r.State != keystore.Failed || in.resuming):
		return stepMismatch
	case r.State == keystore.Succeeded,
		r.State == keystore.Failed && same && (r.Reason == keystore.Rejected || in.resuming || waited),
		r.State == keystore.Unknown && r.Reason != keystore.CredentialChanged:
		return stepReport
	case r.Owner == in.owner && (now.Before(r.LeaseUntil) || now.Before(r.NotBefore)):
		return stepWait
	}
	return stepSend
}

// doubt is what a sender knows of earlier attempts under the current key.
type doubt struct {
	active     bool      // one of them may have had an effect
	since      time.Time // when the last unclear one ended
	askedAgain bool      // about a refusal, which may come back marked as a replay
}

func doubtOf(r *keystore.Record) doubt {
	return doubt{active: r.State == keystore.Pending || r.State == keystore.Unknown, since: r.UnclearAt}
}

// open puts a request into a record that is new or Failed.
func open(r *keystore.Record, in *intent, freshKey string, now time.Time) {
	if r.Version == 0 {
		r.Created, r.Recovery.Anonymous = now, in.anonymous
	}
	if !in.matches(r) || r.Reason == keystore.Resolved {
		rekey(r, in.offeredKey, freshKey)
	}
	r.Provider, r.BaseURL, r.Account, r.Owner = in.provider, in.baseURL, in.account, in.owner
	r.Request, r.Fingerprint, r.Response = in.request, in.fingerprint, nil
	r.Reason, r.SendBy, r.Recovery.Owed, r.Recovery.Pauses = "", time.Time{}, false, 0
}

// maxRetiredKeys bounds the record. Past it no offered key is adopted, since it
// could be one that is no longer remembered.
const maxRetiredKeys = 16

// rekey retires the key of a record that is proven to have had no effect.
func rekey(r *keystore.Record, offered, fresh string) {
	if r.Key != "" && len(r.RetiredKeys) < maxRetiredKeys {
		r.RetiredKeys = append(slices.Clip(r.RetiredKeys), r.Key)
	}
	r.Key = fresh
	r.KeyAdopted = offered != "" && len(r.RetiredKeys) < maxRetiredKeys && !slices.Contains(r.RetiredKeys, offered)
	if r.KeyAdopted {
		r.Key = offered
	}
	r.FirstSent, r.UnclearAt = time.Time{}, time.Time{} // KeyExpires stays until the next send, for Purge
}

// ready makes a record with no effect fit to send, under a key that has at least
// half of its life ahead, and binds that key to the sender's scope.
func (u rules) ready(r *keystore.Record, in *intent, scope, freshKey string, now time.Time) {
	if r.Version == 0 || r.State == keystore.Failed {
		open(r, in, freshKey, now)
	}
	if !r.FirstSent.IsZero() && now.Sub(r.FirstSent) >= u.keyTTL/2 {
		rekey(r, in.offeredKey, freshKey)
	}
	if r.FirstSent.IsZero() {
		r.FirstSent, r.KeyExpires = now, u.keyExpiry(now)
	}
	r.ScopeHash = scopeHash(r, scope)
}

// keyExpiry keeps a margin for clocks that differ and attempts that arrive late.
func (u rules) keyExpiry(firstSent time.Time) time.Time {
	return firstSent.Add(u.keyTTL - u.keyTTL/24)
}

// scopeHash is salted with the ID and the key, so equal credentials do not show.
func scopeHash(r *keystore.Record, scope string) [32]byte { return digest(nil, r.ID, r.Key, scope) }

// guard says why a send in doubt could act a second time, or "" if it cannot.
func (u rules) guard(r *keystore.Record, scope string, now time.Time) keystore.Reason {
	switch {
	case !now.Before(earlier(r.KeyExpires, u.keyExpiry(r.FirstSent))): // the first sender's profile, or ours
		return keystore.KeyExpired
	case r.ScopeHash != scopeHash(r, scope):
		return keystore.CredentialChanged
	}
	return ""
}

// begin makes the record to store before an attempt. It assumes the worst, that the
// sender dies and the attempt stays unclear until its deadline.
func (u rules) begin(r *keystore.Record, now, deadline time.Time) {
	r.State, r.Reason, r.UnclearAt, r.NotBefore = keystore.Pending, "", later(deadline, r.UnclearAt), time.Time{}
	r.Recovery.Owed, r.Recovery.Reconcile = false, false
	r.Attempts++
	r.History = remember(r.History, keystore.Entry{At: now, Attempt: r.Attempts})
	u.lease(r, deadline)
}

// lease keeps others away until a sender that is busy until then has had time to write.
func (u rules) lease(r *keystore.Record, until time.Time) {
	r.LeaseUntil = until.Add(max(u.attemptTimeout, time.Second) / 3)
	schedule(r, r.LeaseUntil)
}

// sequel is what follows an attempt.
type sequel struct {
	retry     bool
	notBefore time.Time       // for the retry
	reason    keystore.Reason // for Failed, should the call stop while not in doubt
}

// conclude applies an attempt's verdict. While the record is still Pending,
// the sender must either retry or [release] it.
func (u rules) conclude(r *keystore.Record, d doubt, a *attempt) (doubt, sequel) {
	u.note(r, a)
	next := sequel{reason: keystore.Unavailable, notBefore: r.NotBefore}
	if a.mayStillRun() || (a.verdict == provider.InProgress && !d.active) {
		d.since = later(d.since, a.ended)
	}
	r.UnclearAt = d.since
	switch a.verdict {
	case provider.Done:
		u.finish(r, keystore.Succeeded, "", a.ended)
	case provider.Rejected:
		// An abandoned attempt can still arrive, unless the rejection is now the key's stored result.
		if quiet := d.since.Add(u.attemptTimeout); d.active && !a.replayed && a.started.Before(quiet) {
			next.retry, next.notBefore = true, quiet
		} else {
			u.finish(r, keystore.Failed, keystore.Rejected, a.ended)
		}
	case provider.Refused:
		if !d.active && !deniesAccess(a.status) {
			u.finish(r, keystore.Failed, keystore.Refused, a.ended)
		}
		next.reason = keystore.Refused
		next.retry = d.active && u.marksReplays && !d.askedAgain && !deniesAccess(a.status)
		d.askedAgain = d.askedAgain || next.retry
	case provider.Busy:
		next.retry = !a.hopeless
	case provider.Redirected:
		d.active = true
	case provider.Mismatch:
		u.finish(r, keystore.Unknown, keystore.Mismatch, a.ended)
	case provider.CannotTell:
		u.finish(r, keystore.Unknown, keystore.CannotTell, a.ended)
	default: // in progress, unclear, or a verdict that we do not know
		d.active, next.retry = true, true
	}
	return d, next
}

func deniesAccess(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// note writes an attempt's result into the record that began it.
func (u rules) note(r *keystore.Record, a *attempt) {
	r.History = slices.Clone(r.History)
	e := &r.History[len(r.History)-1]
	e.Status, e.Verdict = a.status, string(a.verdict)
	if a.err != nil {
		e.Error = clip(a.err.Error(), maxErrorText)
	}
	if a.response != nil {
		r.Response = a.response
	}
	r.NotBefore = earlier(a.retryAt, r.FirstSent.Add(u.keyTTL))
}

// release ends a lease with no verdict to settle on. Recovery returns at resume.
func (u rules) release(r *keystore.Record, d doubt, reason keystore.Reason, now, resume time.Time) {
	resume = later(resume, r.NotBefore)
	switch {
	case d.active:
	case r.SendBy.IsZero():
		u.finish(r, keystore.Failed, reason, now)
		return
	default:
		r.State, resume = keystore.Prepared, earlier(resume, r.SendBy)
	}
	r.LeaseUntil = time.Time{}
	r.Recovery.Pauses++
	schedule(r, resume)
}

// overwrite puts the success of a sender that lost its lease into the current record.
func (u rules) overwrite(r, success keystore.Record, now time.Time) (keystore.Record, error) {
	switch {
	case r.Version == 0:
		success.Version, success.Created = 0, now
		return success, nil
	case r.Owner != success.Owner || r.Fingerprint != success.Fingerprint:
		return r, errOtherRequest
	case r.State == keystore.Succeeded && (r.Reason != keystore.Resolved || r.Purged):
		return r, errUnchanged
	}
	r.Key, r.Response = success.Key, success.Response
	r.History = remember(r.History, success.History[len(success.History)-1])
	u.finish(&r, keystore.Succeeded, "", now)
	return r, nil
}

// overdue reports whether a prepared operation has waited too long to be sent.
func overdue(r *keystore.Record, now time.Time) bool {
	return r.State == keystore.Prepared && !now.Before(r.SendBy)
}

// finish gives the operation an outcome: Succeeded, Failed or Unknown.
func (u rules) finish(r *keystore.Record, state keystore.State, reason keystore.Reason, now time.Time) {
	r.State, r.Reason, r.LeaseUntil = state, reason, time.Time{}
	if state.Settled() {
		r.Request.Body = nil
	}
	r.Recovery.Owed, r.Recovery.Pauses = r.Recovery.Watched, 0
	r.Recovery.Reconcile = state == keystore.Unknown && u.reconciles
	schedule(r, now)
}

// schedule sets recovery's next visit, if it has anything to do.
func schedule(r *keystore.Record, at time.Time) {
	switch v := r.Recovery; {
	case v.Anonymous && !r.State.Settled():
		r.Due = time.Time{} // its caller may have repeated it under another key
	case unfinished(r.State):
		r.Due = at
	case v.Owed || v.Reconcile:
		r.Due = later(at, v.HeldUntil)
	default:
		r.Due = time.Time{}
	}
}

// unfinished reports whether the state calls for a send.
func unfinished(s keystore.State) bool { return s == keystore.Prepared || s == keystore.Pending }
