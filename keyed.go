package saferetry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/saferetry/saferetry/keystore"
)

// keyedCall carries one operation through the protocol: claim, send, judge, wait, settle.
type keyedCall struct {
	call
	intent intent

	loaded bool     // record came from the store; until then it is assumed absent
	stale  bool     // the store may hold something newer than record
	waited bool     // another sender had the operation while this call ran
	last   *attempt // this call's latest

	heldAt int64 // the version whose write took the handler's turn; zero if another writer came first

	notBefore time.Time // the Retry-After that this call was given, which binds it even if not stored
}

// keyed checks the request, names its operation, and carries it out.
func (t *Transport) keyed(ctx context.Context, r *request, id string, named bool) (answer reply, err error) {
	var k keyedCall
	k.start(ctx, t, r)
	in := &k.intent
	switch *in, err = t.intent(r); {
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
		return reply{}, invalid(err)
	}
	if k.record.ID = id; in.anonymous {
		return t.runUnnamed(ctx, &k)
	}
	return k.run(ctx)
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
	return k.sleep(ctx, earlier(start.Add(d), k.budget.lastStart))
}
