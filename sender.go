package saferetry

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// sendUntilSettled holds the lease from its first write to its last.
func (k *keyedCall) sendUntilSettled(ctx context.Context) error {
	if overdue(&k.record, now()) {
		return k.end(ctx, &k.record, keystore.Failed, keystore.NeverSent)
	}
	if k.recovering && unfinished(k.record.State) {
		if err := k.awaitTurn(ctx, keeper{}); err != nil {
			return err
		}
	}
	d := doubtOf(&k.record)
	a, err := k.claimAndSend(ctx, d)
	switch {
	case a != nil:
		err = k.follow(ctx, a, d)
		k.waited = k.waited || errors.Is(err, errReload) // the lease is lost: take the new sender's outcome
	case err != nil && !k.loaded && !k.stale:
		return errReload // nothing was written, and an earlier call may have left the outcome
	}
	return err
}

// follow judges an attempt, and waits and sends again until there is an outcome or the call must stop.
func (k *keyedCall) follow(ctx context.Context, a *attempt, d doubt) error {
	for {
		var next sequel
		concluded := k.record
		if d, next = k.t.rules.conclude(&concluded, d, a); k.recovering {
			k.holdAhead(&concluded)
		}
		switch concluded.State {
		case keystore.Succeeded:
			k.keepSuccess(ctx, &concluded)
			return nil
		case keystore.Failed, keystore.Unknown:
			return k.saveLast(ctx, &concluded)
		}
		k.record, k.notBefore = concluded, concluded.NotBefore
		if !next.retry {
			return k.letGo(ctx, d, next, nil)
		}
		err := k.waitLeased(ctx, next.notBefore)
		if err != nil {
			return k.letGo(ctx, d, next, err)
		}
		if a, err = k.claimAndSend(ctx, d); a == nil {
			return k.letGo(ctx, d, next, err)
		}
	}
}

// letGo gives the lease back, if the call still has it, and returns why it stopped.
func (k *keyedCall) letGo(ctx context.Context, d doubt, next sequel, stopped error) error {
	if k.record.State != keystore.Pending || errors.Is(stopped, errReload) {
		return stopped
	}
	resume := later(now().Add(k.t.recoveryPause(k.record.Recovery.Pauses)), next.notBefore)
	r := k.record
	k.t.rules.release(&r, d, next.reason, now(), resume)
	return errors.Join(stopped, k.saveLast(ctx, &r))
}

// waitLeased stores the last attempt's result, and renews the lease through the wait for the next.
func (k *keyedCall) waitLeased(ctx context.Context, notBefore time.Time) error {
	every := max(k.t.config.Retry.AttemptTimeout, time.Second)
	return k.wait(ctx, notBefore, keeper{every: every, do: func() error {
		r := k.record
		k.t.rules.lease(&r, now().Add(every))
		return k.save(ctx, &r)
	}})
}

// claimAndSend makes the record durable, and only then sends. It returns no attempt
// if the write failed or a guard stopped the operation.
func (k *keyedCall) claimAndSend(ctx context.Context, d doubt) (*attempt, error) {
	header, err := k.header(ctx)
	if err != nil {
		return nil, err
	}
	a, err := k.plan(ctx)
	if err != nil {
		return nil, err
	}
	u, r := k.t.rules, k.record
	if r.Version > 0 && r.State != keystore.Failed {
		k.t.applyFrozen(header, r.Request.Header)
	}
	r.Recovery.Watched = r.Recovery.Watched || k.recovering
	if scope := k.t.scope(header); !d.active {
		key := r.ID
		if !k.intent.anonymous || r.Version > 0 {
			if key, err = newKey(); err != nil {
				return nil, err
			}
		}
		u.ready(&r, &k.intent, scope, key, a.started)
	} else if reason := u.guard(&r, scope, a.started); reason != "" {
		return nil, k.stopUnsafe(ctx, &r, reason)
	}
	a.deadline = earlier(a.deadline, r.FirstSent.Add(u.keyTTL))
	u.begin(&r, a.started, a.deadline)
	if err := k.save(ctx, &r); err != nil {
		return nil, err
	}

	k.last = a
	if a.ended = now(); ctx.Err() != nil || a.deadline.Sub(a.ended) < k.budget.end.Sub(k.budget.lastStart)/4 {
		a.verdict, a.err = provider.Busy, errors.New("not sent: the attempt's time was over once its record was stored")
		return a, nil
	}
	header[k.t.profile.KeyHeader] = []string{r.Key}
	k.send(a, header, provider.Answer{Keyed: true, OwnKey: !r.KeyAdopted, InDoubt: d.active})
	if k.t.profile.KeyOutlivesCredential {
		k.forgetCredential()
	}
	return a, nil
}

// applyFrozen makes the stored headers win over a later caller's.
func (t *Transport) applyFrozen(header, frozen map[string][]string) {
	for _, name := range t.frozenHeaders {
		delete(header, name)
	}
	maps.Copy(header, frozen)
}

// stopUnsafe makes the operation Unknown because a guard failed.
func (k *keyedCall) stopUnsafe(ctx context.Context, r *keystore.Record, reason keystore.Reason) error {
	switch {
	case r.Reason == reason:
		return nil
	case reason == keystore.CredentialChanged && k.intent.resuming && k.t.config.Credential == nil:
		return errNoCredentials
	}
	return k.end(ctx, r, keystore.Unknown, reason)
}

// end stores an outcome that no attempt gave.
func (k *keyedCall) end(ctx context.Context, from *keystore.Record, state keystore.State, reason keystore.Reason) error {
	r := *from
	k.t.rules.finish(&r, state, reason, now())
	return k.saveLast(ctx, &r)
}
