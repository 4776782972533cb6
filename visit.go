package saferetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// visit does recovery's work on one operation: one attempt at most, so that no
// operation keeps a worker, and then the handler. It returns an error if the record
// is left due.
func (r *recovery) visit(ctx context.Context, id string) error {
	record, err := loadOrNew(ctx, r.catalog, id)
	if err != nil || record.Owner != r.t.origin.owner || record.Due.IsZero() || now().Before(record.Due) {
		return err // or another worker was here first
	}
	if !record.State.Settled() {
		k, err := r.t.resumeCall(ctx, record)
		if err != nil {
			return err
		}
		k.recovering = true
		_, err = k.run(ctx)
		if errors.Is(err, errCredential) {
			r.noCredential.Store(true)
		}
		if k.stale || (unfinished(k.record.State) && k.record.Version == record.Version) {
			return err
		}
		if record = k.record; unfinished(record.State) || !k.intent.matches(&record) {
			return nil
		}
		if record.Version == k.heldAt && !record.Due.IsZero() {
			return r.deliver(ctx, record)
		}
	}
	if record.Due.IsZero() || now().Before(record.Recovery.HeldUntil) {
		return nil
	}
	if record.Recovery.Owed {
		hold(&record, r.t.config.Recovery.HandlerTimeout, now())
		if err := commit(ctx, r.catalog, &record); errors.Is(err, keystore.ErrConflict) {
			return nil
		} else if err != nil {
			return fmt.Errorf("write to the store: %w", err)
		}
	}
	return r.deliver(ctx, record)
}

// hold gives the handler's turn to whoever stores the result. There is one at a time,
// or an older outcome could reach the order after a newer one.
func hold(r *keystore.Record, handlerTimeout time.Duration, now time.Time) {
	r.Recovery.HeldUntil = now.Add(handlerTimeout + handlerTimeout/10)
	schedule(r, now)
}

// holdAhead takes the handler's turn in the write that settles r, which saves one.
func (k *keyedCall) holdAhead(r *keystore.Record) {
	if start := now(); r.State.Settled() && r.Recovery.Owed && !start.Before(r.Recovery.HeldUntil) {
		hold(r, k.t.config.Recovery.HandlerTimeout, start)
		k.heldAt = r.Version + 1
	}
}

// deliver gives an outcome to the handler if it is owed, for which the record must have
// its [hold], and sets the next visit.
func (r *recovery) deliver(ctx context.Context, record keystore.Record) error {
	var handlerErr error
	if record.Recovery.Owed {
		if handlerErr = r.call(ctx, record); handlerErr != nil {
			r.trouble(ctx, record.ID, fmt.Errorf("the handler failed, and will be called again: %w", handlerErr))
		}
	}
	last := detached(ctx)
	defer last.release()
	again := now().Add(r.t.recoveryPause(record.Recovery.Pauses))
	change := func(current keystore.Record) (keystore.Record, error) {
		return delivered(current, &record, handlerErr == nil, now(), again)
	}
	next, _ := change(record)
	err := commit(last, r.catalog, &next)
	if errors.Is(err, keystore.ErrConflict) {
		_, err = update(last, r.catalog, record.ID, change)
	}
	return err
}

func (r *recovery) call(ctx context.Context, record keystore.Record) (err error) {
	defer recoverAs(&err)
	timeout := r.t.config.Recovery.HandlerTimeout
	ctx, cancel := context.WithDeadline(ctx, record.Recovery.HeldUntil.Add(-timeout/10))
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.handle(ctx, ownCopy(record)) // ours is about to be stored again
}

// delivered is the state change after the handler was told of an outcome, which
// may no longer be the current one.
func delivered(r keystore.Record, told *keystore.Record, accepted bool, now, again time.Time) (keystore.Record, error) {
	if r.Version == 0 || unfinished(r.State) || !r.Recovery.HeldUntil.Equal(told.Recovery.HeldUntil) {
		return r, errUnchanged // a sender, or another worker, has it now
	}
	r.Recovery.HeldUntil = time.Time{}
	if r.Version != told.Version { // even an outcome that looks the same may be a new one
		schedule(&r, now)
		return r, nil
	}
	r.Recovery.Owed = r.Recovery.Owed && !accepted
	r.Recovery.Pauses++
	schedule(&r, again)
	return r, nil
}
