// Package sqltest holds the tests and benchmarks that the SQLite and PostgreSQL
// stores share, beyond the public conformance suite.
package sqltest

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

// Secrets for tests. The fixtures are sealed with Secret.
const (
	Secret    = "test-secret-0123456789abcdefghijklmnop"
	NewSecret = "next-secret-0123456789abcdefghijklmnop"
)

// Store is what both stores offer.
type Store interface {
	keystore.Catalog
	keystore.Identified
	Reseal(ctx context.Context, progress func(keystore.ResealResult)) (keystore.ResealResult, error)
	Summary(ctx context.Context, id string) (keystore.Summary, error)
	Close() error
}

// Site is one database, empty at first.
type Site struct {
	// Open opens a new handle. With no secrets it opens an existing store.
	Open func(secrets ...string) (Store, error)
	// InTx joins a transaction on DB.
	InTx func(Store, *sql.Tx) keystore.Store
	// DB is the application's own connection to the database.
	DB *sql.DB
}

// MustOpen opens a handle that is closed when the test ends.
func (s Site) MustOpen(t testing.TB, secrets ...string) Store {
	t.Helper()
	store, err := s.Open(secrets...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// Exec runs a statement as the application.
func (s Site) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	_, err := s.DB.Exec(statement, args...)
	require.NoError(t, err)
}

// Begin starts a transaction that is rolled back when the test ends, if still open.
func (s Site) Begin(t testing.TB) *sql.Tx {
	t.Helper()
	tx, err := s.DB.Begin()
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

// Conformance runs the public suite.
func Conformance(t *testing.T, newSite func(testing.TB) Site) {
	storetest.Run(t, func(t *testing.T) storetest.Harness {
		site := newSite(t)
		return storetest.Harness{Open: func() keystore.Store { return site.MustOpen(t, Secret) }}
	})
}

// Behaviour runs the tests of what both stores promise beyond [keystore.Catalog].
func Behaviour(t *testing.T, newSite func(testing.TB) Site) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Site)
	}{
		{"CommitAndRollback", commitAndRollback},
		{"ConflictInTransaction", conflictInTransaction},
		{"CallBeforeCommit", callBeforeCommit},
		{"SimultaneousStart", simultaneousStart},
		{"WrongSecret", wrongSecret},
		{"Rotation", rotation},
		{"ResealBesideWriters", resealBesideWriters},
		{"LostSecret", lostSecret},
		{"WithoutSecret", withoutSecret},
		{"Damage", damage},
		{"BadInput", badInput},
		{"CancelledCallers", cancelledCallers},
		{"ConcurrentLoads", concurrentLoads},
		{"OtherStore", func(t *testing.T, site Site) { otherStore(t, site, newSite(t)) }},
		{"Closing", closing},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newSite(t)) })
	}
}

// Together calls do n times at once, and returns the errors in order.
func Together(n int, do func(i int) error) []error {
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { errs[i] = do(i) })
	}
	group.Wait()
	return errs
}

// Order returns the sample record for the ith order.
func Order(i int) keystore.Record { return storetest.Sample(fmt.Sprint("order-", i)) }

// Holds checks that the store has exactly this record.
func Holds(t testing.TB, s keystore.Store, want keystore.Record) {
	t.Helper()
	got, err := s.Load(t.Context(), want.ID)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func lacks(t testing.TB, s keystore.Store, id string) {
	t.Helper()
	_, err := s.Load(t.Context(), id)
	require.ErrorIs(t, err, keystore.ErrNotFound)
}
