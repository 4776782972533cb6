package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// load reads the operation that the operator named. No ID starts or ends with a space.
func load(ctx context.Context, s store, id string) (keystore.Record, error) {
	r, err := s.Load(ctx, strings.TrimSpace(id))
	return r, explainMissing(err, id)
}

func explainMissing(err error, id string) error {
	if errors.Is(err, keystore.ErrNotFound) {
		return fail(exitNotFound, "this store has no operation %q. The ID must be exact: search with %s", id, commandFor("list", id, ""))
	}
	return err
}

// revision names all of a record that bears on a decision about it. Unlike Version,
// it stays the same through recovery's bookkeeping.
func revision(r *keystore.Record) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q %q %d %d %x %t", r.ID, r.Key, r.State, r.Reason, r.Attempts, r.Created.UnixNano(), r.Fingerprint, r.Purged)
	for _, e := range r.History {
		fmt.Fprintf(h, "%d %d %d %q", e.At.UnixNano(), e.Attempt, e.Status, e.Verdict)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:6])
}

// watchedStore lets a subcommand look at each record on its way into and out of the
// library. A check in loaded holds for the write too, which is a compare-and-swap.
type watchedStore struct {
	store  keystore.Store
	loaded func(*keystore.Record) error
	saving func(*keystore.Record) error
}

func (s watchedStore) Load(ctx context.Context, id string) (keystore.Record, error) {
	r, err := s.store.Load(ctx, id)
	if err == nil {
		err = s.loaded(&r)
	}
	return r, err
}

func (s watchedStore) Save(ctx context.Context, r keystore.Record) error {
	if s.saving != nil {
		if err := s.saving(&r); err != nil {
			return err
		}
	}
	return s.store.Save(ctx, r)
}

// summaryView is the part of an operation that needs no secret.
type summaryView struct {
	ID         string         `json:"id"`
	State      keystore.State `json:"state"`
	Provider   string         `json:"provider"`
	Key        string         `json:"key"`
	Created    time.Time      `json:"created"`
	Updated    time.Time      `json:"updated"`
	KeyExpires time.Time      `json:"key_expires,omitzero"`
	Due        time.Time      `json:"recovery_due,omitzero"`
	Purged     bool           `json:"purged"`
}

func viewOfSummary(s keystore.Summary) summaryView {
	return summaryView{s.ID, s.State, s.Provider, s.Key, s.Created.UTC(), s.Updated.UTC(), s.KeyExpires.UTC(), s.Due.UTC(), s.Purged}
}
