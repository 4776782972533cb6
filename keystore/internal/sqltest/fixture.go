package sqltest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

// fixture returns what the files in testdata hold: a record in each state, and a tombstone.
func fixture() (records []keystore.Record) {
	for _, state := range keystore.States() {
		r := storetest.Sample("order/" + string(state))
		if r.State = state; state.Settled() {
			r.Due, r.Request.Body = time.Time{}, nil
		}
		records = append(records, r)
	}
	return append(records, keystore.Record{
		ID: "order/tombstone", State: keystore.Succeeded, Version: 1, Created: records[0].Created, Purged: true,
	})
}

// WriteFixture fills an empty store.
func WriteFixture(t *testing.T, store Store) {
	for _, r := range fixture() {
		require.NoError(t, store.Save(t.Context(), r))
	}
}

// CheckFixture checks that a store filled by [WriteFixture], perhaps by an earlier
// release, reads back whole, knows its secret and takes writes.
func CheckFixture(t *testing.T, site Site) {
	site.refuses(t, "not the store's secret", NewSecret)
	store := site.MustOpen(t, Secret)
	listed, err := store.Page(t.Context(), keystore.Filter{}, keystore.Cursor{}, 100)
	require.NoError(t, err)
	require.Len(t, listed, len(fixture()))
	for _, r := range fixture() {
		require.Contains(t, listed, r.Summary())
		Holds(t, store, r)
		r.Version++
		require.NoError(t, store.Save(t.Context(), r))
	}
}
