package orderstore_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/examples/orderstore"
	"github.com/saferetry/saferetry/internal/pgtest"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/sqlite"
	"github.com/saferetry/saferetry/keystore/storetest"
)

func newStore(t *testing.T, db *sql.DB, err error) orderstore.Store {
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	_, err = db.Exec("CREATE TABLE orders (id text PRIMARY KEY);" + orderstore.Migration)
	require.NoError(t, err)
	codec, err := keystore.NewCodec("test-secret-0123456789abcdefghijklmnop")
	require.NoError(t, err)
	return orderstore.Store{DB: db, Codec: codec}
}

func onSQLite(t *testing.T) orderstore.Store {
	db, err := sqlite.OpenDB(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	return newStore(t, db, err)
}

func onPostgres(t *testing.T) orderstore.Store {
	db, err := sql.Open("pgx", pgtest.URL(t))
	return newStore(t, db, err)
}

func conformance(t *testing.T, open func(*testing.T) orderstore.Store) {
	storetest.Run(t, func(t *testing.T) storetest.Harness {
		store := open(t)
		return storetest.Harness{
			Open: func() keystore.Store { return store }, // it keeps nothing outside the database
			Reserve: func(id string) {
				_, err := store.DB.Exec("INSERT INTO orders (id) VALUES ($1)", id)
				require.NoError(t, err)
			},
		}
	})
}

func TestConformanceOnSQLite(t *testing.T) { conformance(t, onSQLite) }

func TestConformanceOnPostgres(t *testing.T) { conformance(t, onPostgres) }

func TestMissingOrder(t *testing.T) {
	err := onSQLite(t).Save(t.Context(), storetest.Sample("order-1"))
	require.ErrorContains(t, err, "must be committed")
	require.NotErrorIs(t, err, keystore.ErrConflict)
}
