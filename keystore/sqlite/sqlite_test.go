package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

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
