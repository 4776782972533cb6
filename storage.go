package saferetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// lastWriteTimeout bounds a write that must be tried although its caller has gone.
const lastWriteTimeout = 10 * time.Second

func detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
}

// commit stores r as the version after the one that it was made from.
func commit(ctx context.Context, store KeyStore, r keystore.Record) (keystore.Record, error) {
	r.Version, r.Updated = r.Version+1, now()
	return r, store.Save(ctx, r)
}

var errUnchanged = errors.New("nothing to change")

// update applies change to the stored record, again if another writer came between.
// change gets version 0 for an absent record, and returns errUnchanged to write nothing.
func update(ctx context.Context, store KeyStore, id string, change func(keystore.Record) (keystore.Record, error)) (keystore.Record, error) {
	const tries = 10
	for try := 1; ; try++ {
		stored, err := loadOrNew(ctx, store, id)
		if err != nil {
			return stored, err
		}
		next, err := change(stored)
		if errors.Is(err, errUnchanged) {
			return stored, nil
		} else if err != nil {
			return stored, err
		}
		if next, err = commit(ctx, store, next); err == nil {
			return next, nil
		} else if !errors.Is(err, keystore.ErrConflict) || try == tries {
			return stored, fmt.Errorf("write to the store: %w", err)
		}
	}
}

func loadOrNew(ctx context.Context, store KeyStore, id string) (keystore.Record, error) {
	r, err := store.Load(ctx, id)
	switch {
	case errors.Is(err, keystore.ErrNotFound):
		return keystore.Record{ID: id}, nil
	case err != nil:
		return keystore.Record{ID: id}, fmt.Errorf("read from the store: %w", err)
	}
	return r, nil
}

func (k *keyedCall) load(ctx context.Context) error {
	r, err := loadOrNew(ctx, k.t.config.Store, k.record.ID)
	if k.stale = err != nil; k.stale {
		return err
	}
	if r.Version == 0 && (k.intent.resuming || k.last != nil) {
		k.stale = true
		return errors.New("its record was purged while the call ran")
	}
	k.record, k.loaded = r, true
	return nil
}

// save returns errReload if another writer came first.
func (k *keyedCall) save(ctx context.Context, r keystore.Record) error {
	return k.saved(commit(ctx, k.t.config.Store, r))
}

func (k *keyedCall) saved(r keystore.Record, err error) error {
	switch k.stale = err != nil; {
	case errors.Is(err, keystore.ErrConflict):
		return errReload
	case err != nil:
		return fmt.Errorf("write to the store: %w", err)
	}
	k.record = r
	return nil
}

// saveLast stores an outcome even if the caller has cancelled.
func (k *keyedCall) saveLast(ctx context.Context, r keystore.Record) error {
	store := k.t.config.Store
	return k.saved(k.lastWrite(ctx, func(ctx context.Context) (keystore.Record, error) { return commit(ctx, store, r) }))
}

// lastWrite runs write detached from the caller. The caller is not kept past its
// deadline for it: the write then goes on alone.
func (k *keyedCall) lastWrite(ctx context.Context, write func(context.Context) (keystore.Record, error)) (keystore.Record, error) {
	ctx, cancel := detached(ctx)
	if k.budget.returnBy.IsZero() || time.Until(k.budget.returnBy) >= lastWriteTimeout {
		defer cancel()
		return write(ctx)
	}
	var r keystore.Record
	done := make(chan error, 1)
	go func() {
		defer cancel()
		var err error
		r, err = write(ctx)
		done <- err
	}()
	timer := time.NewTimer(time.Until(k.budget.returnBy))
	defer timer.Stop()
	select {
	case err := <-done:
		return r, err
	case <-timer.C:
		return keystore.Record{}, context.DeadlineExceeded
	}
}

// keepSuccess stores a success, over whatever another writer has made of the same
// request meanwhile. The caller is told of the success whether or not that works.
func (k *keyedCall) keepSuccess(ctx context.Context, success keystore.Record) {
	store, u := k.t.config.Store, k.t.rules
	if !k.budget.returnBy.IsZero() { // the write may outlive the call, whose caller then owns the answer
		success.Response = cloneResponse(success.Response)
	}
	_, err := k.lastWrite(ctx, func(ctx context.Context) (keystore.Record, error) {
		r, err := commit(ctx, store, success)
		if !errors.Is(err, keystore.ErrConflict) {
			return r, err
		}
		return update(ctx, store, success.ID, func(r keystore.Record) (keystore.Record, error) {
			return u.overwrite(r, success, now())
		})
	})
	k.record, k.stale = success, false
	k.record.Response = k.last.response
	k.record.Version++
	if err != nil {
		k.emit(ctx, Event{Kind: Trouble, Err: fmt.Errorf("it succeeded, but that could not be stored: %w", err)})
	}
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
	return u.finish(r, keystore.Succeeded, "", now), nil
}
