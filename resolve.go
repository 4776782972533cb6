package saferetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/provider"
)

// Finding is what a person, or a [Reconciler], found at the provider.
type Finding string

// The findings.
const (
	CannotTell   Finding = ""               // from a Reconciler only: the operation stays Unknown
	Happened     Finding = "happened"       // the resource was found
	DidNotHappen Finding = "did not happen" // the resource is absent
)

// Resolution settles an operation from outside the protocol.
type Resolution struct {
	Finding Finding
	// Resource is the provider's JSON for what happened, if known. Later calls get it
	// as the body of a 200.
	Resource []byte
	// By says who decided, and Note why. Resolve needs a Note. Each holds up to 1,000 bytes.
	By, Note string
}

// Reconciler looks for an Unknown operation's resource at the provider; the record
// still holds the request body. It is asked by the call that finds the operation
// Unknown, and by Recover until it returns no error.
//
// [DidNotHappen] counts only where the profile has AbsentIsProof, as Pega Vez's does.
type Reconciler func(context.Context, keystore.Record) (Resolution, error)

// ErrTooSoon means that an operation cannot be resolved as "did not happen" yet,
// because an attempt may still be running.
var ErrTooSoon = errors.New("an attempt may still be running")

const (
	// settleTime is how long an attempt may still be running after we stopped listening.
	settleTime  = 2 * time.Minute
	maxNoteText = 1000
)

// Resolve is [Resolve] for an operation of this transport's own.
func (t *Transport) Resolve(ctx context.Context, id string, res Resolution) (keystore.Record, error) {
	if _, err := t.Lookup(ctx, id); err != nil {
		return keystore.Record{}, err
	}
	r, err := Resolve(ctx, t.config.Store, id, res)
	if err == nil {
		c := call{t: t, record: r}
		c.emit(ctx, Event{Kind: Resolved})
	}
	return r, err
}

// Resolve records that an operation happened or did not, and has Recover's handler
// told. It needs no transport and sends nothing.
//
// [DidNotHappen] retires the key, so the next call sends under a new one: if the
// finding is wrong, that is a duplicate. It also cancels a Prepared operation and
// reopens a rejected one. It never undoes a success, and it gets [ErrTooSoon] while
// a sender is at work and for two minutes after an unclear attempt.
func Resolve(ctx context.Context, store KeyStore, id string, res Resolution) (keystore.Record, error) {
	if err := errors.Join(checkID(id), res.check()); err != nil {
		return keystore.Record{}, invalid(err)
	}
	r, err := update(ctx, store, id, func(r keystore.Record) (keystore.Record, error) {
		r.Recovery.Watched = true
		return resolved(r, res, now())
	})
	if err != nil {
		return keystore.Record{}, fmt.Errorf("saferetry: resolve operation %q: %w", id, err)
	}
	return r, nil
}

func (res Resolution) check() error {
	switch {
	case res.Finding != Happened && res.Finding != DidNotHappen:
		return fmt.Errorf("the finding must be %q or %q", Happened, DidNotHappen)
	case strings.TrimSpace(res.Note) == "":
		return errors.New("a resolution needs a note that says how it is known")
	case len(res.Note) > maxNoteText || len(res.By) > maxNoteText:
		return fmt.Errorf("a resolution's note and name hold up to %d bytes each", maxNoteText)
	case len(res.Resource) > defaultBodyLimit:
		return fmt.Errorf("a resolution's resource holds up to %d bytes", defaultBodyLimit)
	case res.Finding == DidNotHappen && len(res.Resource) > 0:
		return errors.New("what did not happen has no resource")
	}
	return nil
}

// resolved is the state change of a finding that was made at the given time.
func resolved(r keystore.Record, res Resolution, at time.Time) (keystore.Record, error) {
	state := keystore.Succeeded
	switch {
	case r.Version == 0:
		return r, keystore.ErrNotFound
	case r.State == keystore.Succeeded && res.Finding == Happened:
		return r, errUnchanged
	case r.State == keystore.Succeeded:
		return r, errors.New("it has succeeded, and a success is never undone")
	case res.Finding == Happened:
		r.Response = &keystore.Response{StatusCode: http.StatusOK, Body: res.Resource}
		if len(res.Resource) > 0 {
			r.Response.Header = http.Header{"Content-Type": {"application/json"}}
		}
	case at.Before(quietAt(&r)):
		return r, fmt.Errorf("%w: look again from %s", ErrTooSoon, quietAt(&r).Add(time.Second).Format(time.RFC3339))
	default:
		state, r.Response = keystore.Failed, nil
	}
	r.History = remember(r.History, keystore.Entry{At: at, Verdict: string(res.Finding), By: res.By, Note: res.Note})
	rules{}.finish(&r, state, keystore.Resolved, at)
	return r, nil
}

// quietAt is when no attempt can still be running.
func quietAt(r *keystore.Record) time.Time {
	running := r.UnclearAt
	for _, e := range slices.Backward(r.History) {
		if e.Attempt > 0 {
			if e.Verdict == string(provider.InProgress) {
				running = later(running, e.At)
			}
			break
		}
	}
	return later(r.LeaseUntil, running.Add(settleTime))
}

// reconcile asks the reconciler about an Unknown operation, and stores what it finds.
func (k *keyedCall) reconcile(ctx context.Context) error {
	if k.t.config.Reconciler == nil || (k.recovering && !k.record.Recovery.Reconcile) {
		return nil
	}
	r, asked := k.record, now() // "absent" is only as good as the moment of looking
	res, err := k.t.ask(ctx, r)
	if err != nil {
		return fmt.Errorf("ask the reconciler: %w", err)
	}
	if res.Finding != Happened && (res.Finding != DidNotHappen || !k.t.profile.AbsentIsProof) {
		if !r.Recovery.Reconcile {
			return nil
		}
		r.Recovery.Reconcile = false
		schedule(&r, asked)
		return k.saveUnknown(ctx, &r)
	}
	r.Recovery.Watched = r.Recovery.Watched || k.recovering
	res.By, res.Note = "reconciler", clip(res.Note, maxNoteText)
	next, err := resolved(r, res, asked)
	if err == nil {
		if err = k.saveLast(ctx, &next); err == nil {
			k.emit(ctx, Event{Kind: Resolved})
		}
		return err
	}
	if k.recovering || quietAt(&r).After(k.budget.lastStart) {
		return err
	}
	if err := k.sleep(ctx, quietAt(&r)); err != nil {
		return err
	}
	return errReload
}

// saveUnknown stores bookkeeping. Whether or not it lands, the operation is Unknown.
func (k *keyedCall) saveUnknown(ctx context.Context, r *keystore.Record) error {
	err := k.saveLast(ctx, r)
	k.stale = errors.Is(err, errReload)
	return err
}

func (t *Transport) ask(ctx context.Context, r keystore.Record) (res Resolution, err error) {
	defer recoverAs(&err)
	return t.config.Reconciler(withoutOperation(ctx), r)
}
