package sqlite_test

import (
	"database/sql"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqltest"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

func newSite(t testing.TB) sqltest.Site { return siteAt(t, filepath.Join(t.TempDir(), "keys.db")) }

func siteAt(t testing.TB, path string) sqltest.Site {
	db, err := sqlite.OpenDB(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return sqltest.Site{
		DB: db,
		Open: func(secrets ...string) (sqltest.Store, error) {
			if len(secrets) == 0 {
				return sqlite.OpenExisting(t.Context(), path)
			}
			return sqlite.Open(t.Context(), path, secrets[0], secrets[1:]...)
		},
		InTx: func(s sqltest.Store, tx *sql.Tx) keystore.Store { return s.(*sqlite.Store).InTx(tx) },
	}
}

func TestConformance(t *testing.T) { sqltest.Conformance(t, newSite) }

func TestBehaviour(t *testing.T) { sqltest.Behaviour(t, newSite) }

func TestBadRecordFailsAlone(t *testing.T) {
	site := newSite(t)
	store := site.MustOpen(t, sqltest.Secret)
	site.Exec(t, `CREATE TRIGGER refuse BEFORE INSERT ON saferetry_operations WHEN new.id = 'order-7'
		BEGIN SELECT raise(ABORT, 'refused'); END`)
	sqltest.BadRecord(t, store)
}

// A transaction that has ended must not be blamed when another holds the file.
func TestSaveWaitsForUnrelatedTransaction(t *testing.T) {
	site := newSite(t)
	store, r := site.MustOpen(t, sqltest.Secret), sqltest.Order(1)
	tx := site.Begin(t)
	require.NoError(t, site.InTx(store, tx).Save(t.Context(), r))
	require.NoError(t, tx.Commit())

	unrelated := site.Begin(t)
	time.AfterFunc(300*time.Millisecond, func() { _ = unrelated.Commit() })
	r.Version++
	require.NoError(t, store.Save(t.Context(), r))
}

func TestOpenDBIsDurable(t *testing.T) {
	var mode string
	var synchronous int
	require.NoError(t, newSite(t).DB.QueryRow("SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&mode, &synchronous))
	require.Equal(t, "wal", mode)
	require.Equal(t, 2, synchronous, "FULL")
}

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current format in testdata")

func TestFixture(t *testing.T) {
	const fixture = "testdata/v1.sqlite"
	path := filepath.Join(t.TempDir(), "keys.db")
	copyFile := func(from, to string) {
		data, err := os.ReadFile(from)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(to, data, 0o644))
	}
	if *writeFixture {
		store, err := sqlite.Open(t.Context(), path, sqltest.Secret)
		require.NoError(t, err)
		sqltest.WriteFixture(t, store)
		require.NoError(t, store.Close())
		copyFile(path, fixture)
	}
	copyFile(fixture, path)
	sqltest.CheckFixture(t, siteAt(t, path))
}

func BenchmarkOperations(b *testing.B) {
	sqltest.Operations(b, newSite(b).MustOpen(b, sqltest.Secret))
}

func BenchmarkMillion(b *testing.B) {
	sqltest.Million(b, newSite(b), "(unixepoch('2026-01-01') + i) * 1000000", "zeroblob(400)")
}
