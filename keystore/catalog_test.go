package keystore_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

var longAgo = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// saveOld saves a record that nothing has touched for years, after any changes.
func saveOld(t *testing.T, s keystore.Store, id string, state keystore.State, changes ...func(*keystore.Record)) keystore.Record {
	r := storetest.Sample(id)
	r.State, r.Created, r.Updated, r.Due = state, longAgo, longAgo, time.Time{}
	r.KeyExpires = longAgo.Add(24 * time.Hour)
	for _, change := range changes {
		change(&r)
	}
	require.NoError(t, s.Save(t.Context(), r))
	return r
}

func TestListCrossesPages(t *testing.T) {
	store := keystore.NewMemory()
	for i := range 600 {
		saveOld(t, store, fmt.Sprintf("%03d", i), keystore.Failed)
	}
	n := 0
	for s, err := range keystore.List(t.Context(), store, keystore.Filter{}) {
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("%03d", n), s.ID)
		require.NoError(t, store.Delete(t.Context(), s), "the loop may use the store")
		if n++; n == 599 {
			break
		}
	}
	require.Equal(t, 599, n)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var errs []error
	for _, err := range keystore.List(ctx, store, keystore.Filter{}) {
		errs = append(errs, err)
	}
	require.Equal(t, []error{context.Canceled}, errs)
}

func TestPurge(t *testing.T) {
	ctx, store := t.Context(), keystore.NewMemory()
	for i := range 300 {
		saveOld(t, store, fmt.Sprint("failed-", i), keystore.Failed)
	}
	paid := saveOld(t, store, "paid", keystore.Succeeded)
	kept := []keystore.Record{
		saveOld(t, store, "open", keystore.Unknown),
		saveOld(t, store, "owed", keystore.Succeeded, func(r *keystore.Record) { r.Due = longAgo }),
		saveOld(t, store, "recent", keystore.Failed, func(r *keystore.Record) { r.Updated = longAgo.AddDate(2, 0, 0) }),
		saveOld(t, store, "remembered", keystore.Failed, func(r *keystore.Record) { r.KeyExpires = longAgo.AddDate(260, 0, 0) }),
		saveOld(t, store, "other", keystore.Failed, func(r *keystore.Record) { r.Provider = "xfin" }),
	}
	_, err := keystore.Purge(ctx, store, keystore.PurgeOptions{})
	require.ErrorContains(t, err, "Before is required")

	batches := 0
	o := keystore.PurgeOptions{Before: longAgo.AddDate(1, 0, 0), Provider: "vellus", Progress: func(keystore.PurgeResult) { batches++ }}
	for _, o.DryRun = range []bool{true, false} {
		result, err := keystore.Purge(ctx, store, o)
		require.NoError(t, err)
		require.Equal(t, keystore.PurgeResult{Tombstoned: 1, Deleted: 300}, result)
	}
	require.Equal(t, 4, batches)
	result, err := keystore.Purge(ctx, store, o)
	require.NoError(t, err)
	require.Zero(t, result)

	for _, want := range kept {
		got, err := store.Load(ctx, want.ID)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	got, err := store.Load(ctx, paid.ID)
	require.NoError(t, err)
	require.True(t, got.Purged)
	require.Equal(t, keystore.Succeeded, got.State)
	require.Zero(t, got.Request)
	require.Empty(t, got.History)
	require.Equal(t, &keystore.Response{StatusCode: paid.Response.StatusCode, Header: http.Header{"Location": {"/payments/1"}}}, got.Response)
}

// reopening makes each failure pending again just after it is listed, and cannot open "damaged".
type reopening struct{ *keystore.Memory }

func (c reopening) Page(ctx context.Context, f keystore.Filter, after keystore.Cursor, limit int) ([]keystore.Summary, error) {
	page, err := c.Memory.Page(ctx, f, after, limit)
	for _, s := range page {
		if s.State == keystore.Failed && err == nil {
			err = c.Save(ctx, keystore.Record{ID: s.ID, State: keystore.Pending, Version: s.Version + 1, Created: s.Created})
		}
	}
	return page, err
}

func (c reopening) Load(ctx context.Context, id string) (keystore.Record, error) {
	if id == "damaged" {
		return keystore.Record{}, keystore.ErrDamaged
	}
	return c.Memory.Load(ctx, id)
}

func TestPurgeLeavesWhatChangedOrCannotBeRead(t *testing.T) {
	store := reopening{keystore.NewMemory()}
	saveOld(t, store, "retried", keystore.Failed)
	saveOld(t, store, "damaged", keystore.Succeeded)
	result, err := keystore.Purge(t.Context(), store, keystore.PurgeOptions{Before: time.Now()})
	require.NoError(t, err)
	require.Equal(t, keystore.PurgeResult{Unreadable: 1}, result)
	r, err := store.Load(t.Context(), "retried")
	require.NoError(t, err)
	require.Equal(t, keystore.Pending, r.State)
}

func TestParseState(t *testing.T) {
	state, err := keystore.ParseState(" Pending\n")
	require.NoError(t, err)
	require.Equal(t, keystore.Pending, state)
	_, err = keystore.ParseState("done")
	require.ErrorContains(t, err, "succeeded")
}
