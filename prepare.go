package saferetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// headStart is how long recovery leaves a prepared operation to its own caller.
const headStart = 3 * time.Second

// Prepare freezes req and its key in store, which is your own transaction, as given
// by the InTx method of the SQLite or PostgreSQL store. It sends nothing, and returns
// the record so that the key can go on the order's row.
//
// Commit, then make the usual call with the same ID and request; req is left ready
// for that. A rollback leaves nothing. After a commit, [Transport.Recover] sends the
// operation even if this process dies, and tells its handler the outcome.
//
// Preparing the same request again returns its record, in whatever state it is.
// Another request gets [ErrMismatch], unless the operation has failed. A transaction
// on another store than Config.Store gets [keystore.ErrOtherStore].
func (t *Transport) Prepare(ctx context.Context, store KeyStore, id string, req *http.Request) (keystore.Record, error) {
	if req == nil || !t.endpoint.serves(req.URL) {
		return keystore.Record{}, invalid(t.errOtherHost(id))
	}
	r, err := t.capture(req)
	if req.Body != nil {
		_ = req.Body.Close() // it was only read
	}
	if err != nil {
		return keystore.Record{}, invalid(err)
	}
	if len(r.body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(r.body))
	} else {
		req.Body = http.NoBody
	}
	return t.prepare(ctx, store, id, r)
}

func (t *Transport) prepare(ctx context.Context, store KeyStore, id string, r *request) (keystore.Record, error) {
	in, err := t.intent(r)
	if store == nil {
		err = errors.New("no store was given: pass your transaction, as store.InTx(tx)")
	} else if knownToDiffer(store, t.config.Store) {
		err = keystore.ErrOtherStore
	}
	if err = errors.Join(checkID(id), err); err != nil {
		return keystore.Record{}, invalid(err)
	}
	key, err := newKey()
	if err != nil {
		return keystore.Record{}, invalid(err)
	}
	in.request.Header = in.request.Header.Clone() // the record that we return is the caller's to keep
	change := func(stored keystore.Record) (keystore.Record, error) {
		return prepared(stored, &in, key, now(), t.config.Recovery.SendWithin)
	}
	record, _ := change(keystore.Record{ID: id}) // most operations are new, and need no read
	if err = commit(ctx, store, &record); errors.Is(err, keystore.ErrConflict) {
		record, err = update(ctx, store, id, change)
	}
	switch {
	case errors.Is(err, errOtherRequest):
		return keystore.Record{}, mismatch(&record, in.owner)
	case err != nil:
		return keystore.Record{}, fmt.Errorf("saferetry: prepare operation %q: %w", id, err)
	}
	return record, nil
}

func knownToDiffer(a, b KeyStore) bool {
	first, firstKnown := a.(keystore.Identified)
	second, secondKnown := b.(keystore.Identified)
	return firstKnown && secondKnown && first.Identity() != second.Identity()
}

// prepared is the state change of Prepare.
func prepared(r keystore.Record, in *intent, freshKey string, now time.Time, sendWithin time.Duration) (keystore.Record, error) {
	switch next := decide(&r, in, false, now); {
	case next == stepMismatch:
		return r, errOtherRequest
	case r.Version == 0 || (r.State == keystore.Failed && next != stepReport):
		open(&r, in, freshKey, now)
		r.State, r.SendBy, r.Recovery.Watched, r.Recovery.Anonymous = keystore.Prepared, now.Add(sendWithin), true, false
		schedule(&r, earlier(later(now.Add(headStart), r.NotBefore), r.SendBy))
		return r, nil
	case r.Recovery.Watched && r.State != keystore.Failed:
		return r, errUnchanged
	}
	// The operation has a life already. All that is left to promise is the handler's call.
	r.Recovery.Watched, r.Recovery.Owed, r.Recovery.Anonymous = true, !unfinished(r.State), false
	schedule(&r, later(now, later(r.LeaseUntil, r.NotBefore)))
	return r, nil
}
