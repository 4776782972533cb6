package postgres_test

import (
	"database/sql"
	"encoding/hex"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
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
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}

func TestConformance(t *testing.T) { sqltest.Conformance(t, newSite) }

func TestConformanceBehindPooler(t *testing.T) {
	sqltest.Conformance(t, func(t testing.TB) sqltest.Site { return siteAt(t, pgtest.Pooler(t, pgtest.URL(t))) })
}

func TestBehaviour(t *testing.T) { sqltest.Behaviour(t, newSite) }

func TestBadRecordFailsAlone(t *testing.T) {
	site := newSite(t)
	store := site.MustOpen(t, sqltest.Secret)
	site.Exec(t, "ALTER TABLE saferetry_operations ADD CONSTRAINT refused CHECK (id <> 'order-7')")
	sqltest.BadRecord(t, store)
}

func TestUnreadableRowFailsAlone(t *testing.T) {
	const rows = 64
	site := newSite(t)
	store := site.MustOpen(t, sqltest.Secret)
	for i := range rows {
		require.NoError(t, store.Save(t.Context(), sqltest.Order(i)))
	}
	site.Exec(t, "UPDATE saferetry_operations SET created = 'infinity' WHERE id = $1", sqltest.Order(5).ID)
	for i, err := range sqltest.Together(4*rows, func(i int) error {
		_, err := store.Load(t.Context(), sqltest.Order(i%rows).ID)
		return err
	}) {
		if i%rows == 5 {
			require.ErrorIs(t, err, keystore.ErrDamaged)
		} else {
			require.NoError(t, err)
		}
	}
}

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current format in testdata")

func TestFixture(t *testing.T) {
	const fixture = "testdata/v1.sql"
	if *writeFixture {
		address := pgtest.URL(t)
		sqltest.WriteFixture(t, siteAt(t, address).MustOpen(t, sqltest.Secret))
		pgDump, err := pgtest.Program("pg_dump")
		require.NoError(t, err)
		dump, err := exec.Command(pgDump, "--no-owner", "--no-privileges", "--column-inserts", address).Output()
		require.NoError(t, err)
		psqlCommands := regexp.MustCompile(`(?m)^\\.*\n`)
		require.NoError(t, os.WriteFile(fixture, psqlCommands.ReplaceAll(dump, nil), 0o644))
	}
	dump, err := os.ReadFile(fixture)
	require.NoError(t, err)
	require.NotContains(t, string(dump), hex.EncodeToString([]byte("4111111111111111")))
	site := newSite(t)
	site.Exec(t, string(dump))
	sqltest.CheckFixture(t, site)
}

func BenchmarkOperations(b *testing.B) {
	sqltest.Operations(b, newSite(b).MustOpen(b, sqltest.Secret))
}

func BenchmarkMillion(b *testing.B) {
	sqltest.Million(b, newSite(b), "timestamptz '2026-01-01Z' + i * interval '1 second'", "repeat('x', 400)::bytea")
}
