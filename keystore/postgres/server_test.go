package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/internal/pgtest"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqltest"
	"github.com/saferetry/saferetry/keystore/postgres"
)

// The transaction stays open throughout, so nothing here may wait for it.
func TestOpenTransactionStallsNobody(t *testing.T) {
	for name, route := range map[string]func(testing.TB, string) string{
		"direct":   func(_ testing.TB, address string) string { return address },
		"pooled":   pgtest.Pooler,
		"uncached": func(t testing.TB, address string) string { return with(t, address, "description_cache_capacity", "0") },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, address := t.Context(), route(t, pgtest.URL(t))
			site := siteAt(t, address)
			store, other := site.MustOpen(t, sqltest.Secret).(*postgres.Store), site.MustOpen(t, sqltest.Secret)
			require.NoError(t, store.Save(ctx, sqltest.Order(0)))

			tx, err := pgtest.Pool(t, address).Begin(ctx)
			require.NoError(t, err)
			defer func() { _ = tx.Rollback(ctx) }()
			_, err = tx.Exec(ctx, "SELECT FROM saferetry_operations FOR UPDATE")
			require.NoError(t, err)
			require.ErrorIs(t, store.InTx(tx).Save(ctx, sqltest.Order(0)), keystore.ErrConflict)
			for i := 10; i < 50; i += 10 {
				require.NoError(t, store.InTx(tx).Save(ctx, sqltest.Order(i)))
			}
			sqltest.Holds(t, store.InTx(tx), sqltest.Order(10))

			for i, err := range sqltest.Together(50, func(i int) error {
				r := sqltest.Order(i)
				if i == 0 {
					r.Version++
				}
				return other.Save(ctx, r)
			}) {
				if i%10 == 0 {
					require.ErrorIs(t, err, keystore.ErrUncommitted)
				} else {
					require.NoError(t, err)
				}
			}
			result, err := site.MustOpen(t, sqltest.NewSecret, sqltest.Secret).Reseal(ctx, nil)
			require.NoError(t, err)
			require.Equal(t, keystore.ResealResult{Examined: 46, Resealed: 45, Held: 1}, result)
			require.NoError(t, tx.Commit(ctx))
			sqltest.Holds(t, store, sqltest.Order(10))
		})
	}
}

// onCommit runs PL/pgSQL as each transaction that inserted an operation commits.
func onCommit(t *testing.T, site sqltest.Site, statement string) {
	site.Exec(t, `CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN `+statement+`; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER hook AFTER INSERT ON saferetry_operations INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hook()`)
}

func TestSlowCommitIsAConflictNotAnOpenTransaction(t *testing.T) {
	for _, isolation := range []string{"read committed", "serializable"} {
		site := siteAt(t, with(t, pgtest.URL(t), "default_transaction_isolation", isolation))
		stores := []sqltest.Store{site.MustOpen(t, sqltest.Secret), site.MustOpen(t, sqltest.Secret)}
		onCommit(t, site, "PERFORM pg_sleep(0.5)")
		errs := sqltest.Together(2, func(i int) error { return stores[i].Save(t.Context(), sqltest.Order(1)) })
		require.ElementsMatch(t, []error{nil, keystore.ErrConflict}, errs)
	}
}

func TestDurableWhereSynchronousCommitIsOff(t *testing.T) {
	site := siteAt(t, with(t, pgtest.URL(t), "synchronous_commit", "off"))
	store := site.MustOpen(t, sqltest.Secret)
	onCommit(t, site, "IF current_setting('synchronous_commit') = 'off' THEN RAISE 'asynchronous'; END IF")
	require.NoError(t, store.Save(t.Context(), sqltest.Order(1)))

	// A caller's transaction keeps its own setting, which shows that the hook can tell.
	tx := site.Begin(t)
	require.NoError(t, site.InTx(store, tx).Save(t.Context(), sqltest.Order(2)))
	require.ErrorContains(t, tx.Commit(), "asynchronous")
}

// lossyConn drops the connection in place of delivering the next answer.
type lossyConn struct {
	net.Conn
	lose *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.lose.Swap(false) {
		return 0, errors.Join(errors.New("answer lost"), c.Close())
	}
	return n, err
}

func TestLostAnswerIsNotAConflict(t *testing.T) {
	config, err := pgxpool.ParseConfig(pgtest.URL(t))
	require.NoError(t, err)
	var lose atomic.Bool
	dial := config.ConnConfig.DialFunc
	config.MaxConns, config.ShouldPing = 1, func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return lossyConn{conn, &lose}, err
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	store, err := postgres.Open(t.Context(), pool, sqltest.Secret)
	require.NoError(t, err)
	defer store.Close()
	require.NoError(t, store.Save(t.Context(), sqltest.Order(1)))

	lose.Store(true)
	require.ErrorContains(t, store.Save(t.Context(), sqltest.Order(2)), "answer lost")
	sqltest.Holds(t, store, sqltest.Order(2))
}

func TestThroughRestart(t *testing.T) {
	cluster, ctx := pgtest.Private(t), t.Context()
	store := siteAt(t, with(t, cluster.URL, "synchronous_commit", "off")).MustOpen(t, sqltest.Secret)
	var saved [8]int64 // each writer's last version that was acknowledged
	var writes atomic.Int64
	failures := make(chan []error)
	go func() {
		failures <- sqltest.Together(len(saved), func(i int) error {
			for r := sqltest.Order(i); ; r.Version++ {
				if err := store.Save(ctx, r); err != nil {
					return err
				}
				saved[i] = r.Version
				writes.Add(1)
			}
		})
	}()
	require.Eventually(t, func() bool { return writes.Load() > 200 }, time.Minute, time.Millisecond)
	require.NoError(t, cluster.Down())
	for _, err := range <-failures {
		require.NotErrorIs(t, err, keystore.ErrConflict)
	}
	_, err := store.Load(ctx, "order-1")
	require.Error(t, err)
	require.NotErrorIs(t, err, keystore.ErrNotFound)

	require.NoError(t, cluster.Up())
	for i, version := range saved {
		var r keystore.Record
		require.Eventually(t, func() bool {
			r, err = store.Load(ctx, sqltest.Order(i).ID)
			return err == nil
		}, time.Minute, 10*time.Millisecond)
		require.Contains(t, []int64{version, version + 1}, r.Version)
		r.Version++
		require.NoError(t, store.Save(ctx, r))
	}
}

func TestRoleThatCannotCreateTables(t *testing.T) {
	address, role := pgtest.URL(t), "app_"+strings.ToLower(rand.Text())
	admin := siteAt(t, address)
	admin.Exec(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE "+role)
	t.Cleanup(func() { admin.Exec(t, "DROP OWNED BY "+role+"; DROP ROLE "+role) })
	app := siteAt(t, with(t, address, "role", role))
	_, err := app.Open(sqltest.Secret)
	require.ErrorContains(t, err, "postgres.Schema")

	admin.Exec(t, postgres.Schema())
	admin.Exec(t, postgres.Schema())
	admin.Exec(t, "GRANT SELECT ON saferetry_schema TO "+role+
		"; GRANT SELECT, INSERT, UPDATE, DELETE ON saferetry_operations, saferetry_secrets TO "+role)
	require.NoError(t, app.MustOpen(t, sqltest.Secret).Save(t.Context(), sqltest.Order(1)))
	_, err = app.MustOpen(t, sqltest.NewSecret, sqltest.Secret).Reseal(t.Context(), nil)
	require.NoError(t, err)
	sqltest.Holds(t, app.MustOpen(t, sqltest.NewSecret), sqltest.Order(1))
}

func TestStrayPasswordIsNotQuoted(t *testing.T) {
	server, err := url.Parse(pgtest.URL(t))
	require.NoError(t, err)
	pool, err := pgxpool.New(t.Context(), "postgres://"+server.Host+"/db&password=hunter2")
	require.NoError(t, err)
	defer pool.Close()
	_, err = postgres.Open(t.Context(), pool, sqltest.Secret)
	require.ErrorContains(t, err, "put ? before")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestNilPool(t *testing.T) {
	_, err := postgres.Open(t.Context(), nil, sqltest.Secret)
	require.ErrorContains(t, err, "pgxpool.New")
}
