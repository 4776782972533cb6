package saferetry

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// keyedCall carries one operation through the protocol: claim, send, judge, wait, settle.
type keyedCall struct {
	call
	intent intent

	loaded bool     // record came from the store; until then it is assumed absent
	stale  bool     // the store may hold something newer than record
	waited bool     // another sender had the operation while this call ran
	last   *attempt // this call's latest

	notBefore time.Time // the Retry-After that this call was given, which binds it even if not stored
}

// newKeyedCall checks the request and names its operation.
func (t *Transport) newKeyedCall(ctx context.Context, r *request, id string, named bool) (*keyedCall, error) {
	in, err := t.intent(r)
	switch {
	case err != nil:
	case named:
		err = checkID(id)
	case in.offeredKey != "":
		id, in.namedByKey = idForKey(t.profile.Name, t.config.Account, in.offeredKey), true
	default:
		id, err = newKey()
		in.anonymous = true
	}
	if err != nil {
		return nil, invalid(err)
	}
	k := &keyedCall{call: t.newCall(ctx, r), intent: in}
	k.record.ID = id
	return k, nil
}

func (k *keyedCall) run(ctx context.Context) (reply, error) {
	ctx = k.emit(ctx, Event{Kind: CallStarted})
	within := k.within(ctx)
	defer within.release()
	r, err := k.report(k.settle(within))
	k.emitEnd(ctx, &r, err)
	return r, err
}

var (
	errReload        = errors.New("the record must be read again")
	errOtherRequest  = errors.New("the ID already names another request")
	errLeased        = errors.New("another sender is still at work on it")
	errRetryAfter    = errors.New("the provider asked for a longer wait than the call has time for")
	errNoCredentials = errors.New("it was first sent with headers that only its caller has: set Config.Credential, or repeat the original call")
)

// settle takes the operation as far as this call can. It leaves the outcome in
// k.record, and returns what stopped it short, if anything did.
func (k *keyedCall) settle(ctx context.Context) error {
	var polls *backoff.ExponentialBackOff
	for round := 0; ; round++ {
		var err error
		switch decide(&k.record, &k.intent, k.waited, now()) {
		case stepMismatch:
			return errOtherRequest
		case stepWait:
			err = k.mayWait()
		case stepSend:
			err = k.sendUntilSettled(ctx)
		case stepReport:
		}
		if err == nil && k.record.State == keystore.Unknown {
			err = k.reconcile(ctx)
		}
		if !errors.Is(err, errReload) {
			return err
		}
		if round > 0 {
			if polls == nil {
				polls = newBackoff(5*time.Millisecond, time.Second)
			}
			if err := k.poll(ctx, polls.NextBackOff()); err != nil {
				return err
			}
		}
		if err := k.load(ctx); err != nil {
			return err
		}
	}
}

// mayWait returns errReload if the call can sit out the lease or the Retry-After.
func (k *keyedCall) mayWait() error {
	leased := now().Before(k.record.LeaseUntil)
	switch {
	case leased && k.recovering:
		return errLeased
	case leased:
		k.waited = true
	case k.recovering || k.record.NotBefore.After(k.budget.lastStart):
		return errRetryAfter
	}
	if k.t.profile.KeyOutlivesCredential {
		k.forgetCredential()
	}
	return errReload
}

// poll pauses before the record is read again.
func (k *keyedCall) poll(ctx context.Context, d time.Duration) error {
	start := now()
	if !start.Before(k.budget.lastStart) {
		return errors.Join(errLeased, k.budget.spent)
	}
	_, err := pause{call: &k.call}.until(ctx, earlier(start.Add(d), k.budget.lastStart), nil)
	return err
}

// sendUntilSettled holds the lease from its first write to its last.
func (k *keyedCall) sendUntilSettled(ctx context.Context) error {
	u, d := k.t.rules, doubtOf(&k.record)
	if overdue(&k.record, now()) {
		return k.saveLast(ctx, u.finish(k.record, keystore.Failed, keystore.NeverSent, now()))
	}
	if k.recovering && unfinished(k.record.State) {
		if err := (pause{call: &k.call}).forTurn(ctx); err != nil {
			return err
		}
	}
	a, err := k.claimAndSend(ctx, d)
	if err != nil && !k.loaded && !k.stale {
		return errReload // nothing was written, and an earlier call may have left the outcome
	}
	for a != nil {
		var next sequel
		var concluded keystore.Record
		switch concluded, d, next = u.conclude(k.record, d, a); concluded.State {
		case keystore.Succeeded:
			k.keepSuccess(ctx, concluded)
			return nil
		case keystore.Failed, keystore.Unknown:
			return k.overtaken(k.saveLast(ctx, concluded))
		}
		if k.record, k.notBefore, a = concluded, concluded.NotBefore, nil; next.retry {
			if err = k.wait(ctx, next.notBefore, k.leaseKeeper(ctx)); err == nil {
				a, err = k.claimAndSend(ctx, d)
			}
		}
		if a == nil && k.record.State == keystore.Pending && !errors.Is(err, errReload) {
			resume := later(now().Add(k.t.recoveryPause(k.record.Recovery.Pauses)), next.notBefore)
			err = errors.Join(err, k.saveLast(ctx, u.release(k.record, d, next.reason, now(), resume)))
		}
		err = k.overtaken(err)
	}
	return err
}

// overtaken notes that the lease was lost, so that the call takes the new sender's outcome.
func (k *keyedCall) overtaken(err error) error {
	k.waited = k.waited || errors.Is(err, errReload)
	return err
}

// leaseKeeper stores the last attempt's result, and renews the lease through a wait.
func (k *keyedCall) leaseKeeper(ctx context.Context) *keeper {
	every := max(k.t.config.Retry.AttemptTimeout, time.Second)
	return &keeper{every, func() error { return k.save(ctx, k.t.rules.lease(k.record, now().Add(every))) }}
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
		r = u.ready(r, &k.intent, scope, key, a.started)
	} else if reason := u.guard(&r, scope, a.started); reason != "" {
		return nil, k.stopUnsafe(ctx, r, reason)
	}
	a.deadline = earlier(a.deadline, r.FirstSent.Add(u.keyTTL))
	if err := k.save(ctx, u.begin(r, a.started, a.deadline)); err != nil {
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
func (k *keyedCall) stopUnsafe(ctx context.Context, r keystore.Record, reason keystore.Reason) error {
	switch {
	case r.Reason == reason:
		return nil
	case reason == keystore.CredentialChanged && k.intent.resuming && k.t.config.Credential == nil:
		return errNoCredentials
	}
	return k.saveLast(ctx, k.t.rules.finish(r, keystore.Unknown, reason, now()))
}
