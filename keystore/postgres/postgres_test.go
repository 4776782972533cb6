package postgres_test

import (
	"database/sql"
	"net/url"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/internal/pgtest"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqltest"
	"github.com/saferetry/saferetry/keystore/postgres"
)

func newSite(t testing.TB) sqltest.Site { return siteAt(t, pgtest.URL(t)) }

// siteAt leaves the store's pools at their defaults, also behind a pooler.
func siteAt(t testing.TB, address string) sqltest.Site {
	db, err := sql.Open("pgx", with(t, address, "default_query_exec_mode", "exec"))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return sqltest.Site{
		DB: db,
		Open: func(secrets ...string) (sqltest.Store, error) {
			if len(secrets) == 0 {
				return postgres.OpenExisting(t.Context(), pgtest.Pool(t, address))
			}
			return postgres.Open(t.Context(), pgtest.Pool(t, address), secrets[0], secrets[1:]...)
		},
		InTx: func(s sqltest.Store, tx *sql.Tx) keystore.Store { return s.(*postgres.Store).InSQLTx(tx) },
	}
}

// with sets a connection parameter.
func with(t testing.TB, address, name, value string) string {
	u, err := url.Parse(address)
	require.NoError(t, err)
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func TestConformance(t *testing.T) { sqltest.Conformance(t, newSite) }

func TestConformanceBehindPooler(t *testing.T) {
	sqltest.Conformance(t, func(t testing.TB) sqltest.Site { return siteAt(t, pgtest.Pooler(t, pgtest.URL(t))) })
}
