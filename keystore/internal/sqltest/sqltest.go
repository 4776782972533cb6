// Package sqltest holds the tests and benchmarks that the SQLite and PostgreSQL
// stores share, beyond the public conformance suite.
package sqltest

import (
	"context"
	"database/sql"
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
