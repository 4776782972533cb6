package saferetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

const (
	lastWriteTimeout = 10 * time.Second      // bounds a write that must be tried although its caller has gone
	heldPause        = 50 * time.Millisecond // between its tries while a transaction holds the record
)

func detached(ctx context.Context) *bounded {
	return bound(context.WithoutCancel(ctx), time.Now().Add(lastWriteTimeout))
}

// commit makes r the version after the one that it was made from, and stores it.
func commit(ctx context.Context, store KeyStore, r *keystore.Record) error {
	r.Version, r.Updated = r.Version+1, now()
	return store.Save(ctx, *r)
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
		if err = commit(ctx, store, &next); err == nil {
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
	r.NotBefore = later(r.NotBefore, k.notBefore)
	k.record, k.loaded, k.heldAt = r, true, 0
	return nil
}

// save makes a draft the call's record. It returns errReload if another writer came first.
func (k *keyedCall) save(ctx context.Context, r *keystore.Record) error {
	return k.saved(r, commit(ctx, k.t.config.Store, r))
}

func (k *keyedCall) saved(r *keystore.Record, err error) error {
	switch k.stale = err != nil; {
	case errors.Is(err, keystore.ErrConflict):
		return errReload
	case err != nil:
		return fmt.Errorf("write to the store: %w", err)
	}
	k.record = *r
	return nil
}

// saveLast stores an outcome even if the caller has cancelled. The caller is not
// kept past its deadline for that: the write then goes on alone.
func (k *keyedCall) saveLast(ctx context.Context, r *keystore.Record) error {
	if k.budget.returnBy.IsZero() || time.Until(k.budget.returnBy) >= lastWriteTimeout {
		return k.saved(r, k.t.writeLast(ctx, r))
	}
	return k.saved(r, k.t.writeLastBy(ctx, r, k.budget.returnBy))
}

// writeLastBy is writeLast for a caller that waits only until the given time.
func (t *Transport) writeLastBy(ctx context.Context, r *keystore.Record, by time.Time) error {
	own, done := ownCopy(*r), make(chan error, 1)
	go func() { done <- t.writeLast(ctx, &own) }()
	timer := time.NewTimer(time.Until(by))
	defer timer.Stop()
	select {
	case err := <-done:
		own.Response = r.Response
		*r = own
		return err
	case <-timer.C:
		return context.DeadlineExceeded
	}
}

// ownCopy returns r with nothing in it that a caller may change later.
func ownCopy(r keystore.Record) keystore.Record {
	r.Request.Header = r.Request.Header.Clone()
	if r.Response != nil {
		response := *r.Response
		response.Header, response.Body = response.Header.Clone(), bytes.Clone(response.Body)
		r.Response = &response
	}
	return r
}

// writeLast stores r, detached from the caller. A provider's success goes in over
// whatever another writer has made of the same request meanwhile.
func (t *Transport) writeLast(caller context.Context, r *keystore.Record) error {
	ctx := detached(caller)
	defer ctx.release()
	err := commit(ctx, t.config.Store, r)
	if err != nil && r.State == keystore.Succeeded && r.Reason != keystore.Resolved {
		return t.insist(ctx, r, err)
	}
	return err
}

// insist follows a write of a success that failed with err. It waits out another's
// transaction, as long as ctx allows, and goes over another's write.
func (t *Transport) insist(ctx context.Context, success *keystore.Record, err error) error {
	for errors.Is(err, keystore.ErrUncommitted) {
		select {
		case <-ctx.Done():
			return err
		case <-time.After(heldPause):
			err = t.config.Store.Save(ctx, *success)
		}
	}
	if !errors.Is(err, keystore.ErrConflict) {
		return err
	}
	*success, err = update(ctx, t.config.Store, success.ID, func(current keystore.Record) (keystore.Record, error) {
		return t.rules.overwrite(current, *success, now())
	})
	return err
}

// keepSuccess stores a success. The caller is told of it whether or not that works.
func (k *keyedCall) keepSuccess(ctx context.Context, success *keystore.Record) {
	draft := *success
	err := k.saveLast(ctx, &draft)
	if err != nil || k.record.Response != success.Response {
		k.record, k.stale = *success, false
		k.record.Due = time.Time{} // this is not what is stored, so recovery must not build on it
	}
	if err != nil {
		k.emit(ctx, Event{Kind: Trouble, Err: fmt.Errorf("it succeeded, but that could not be stored: %w", err)})
	}
}
