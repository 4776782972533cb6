package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saferetry/saferetry/keystore/internal/sqlstore"
)

// querier implements [sqlstore.Querier] on a pool or a transaction.
type querier struct {
	conn interface {
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	}
	mode pgx.QueryExecMode
}

// statelessMode takes one round trip per statement, and prepares nothing by name.
func statelessMode(config *pgx.ConnConfig) pgx.QueryExecMode {
	if config.DescriptionCacheCapacity == 0 {
		return pgx.QueryExecModeExec
	}
	return pgx.QueryExecModeCacheDescribe
}

func (q querier) Query(ctx context.Context, query string, args []any, each func(sqlstore.Row) error) error {
	rows, err := q.conn.Query(ctx, query, append([]any{q.mode}, args...)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (q querier) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	tag, err := q.conn.Exec(ctx, query, append([]any{q.mode}, args...)...)
	return tag.RowsAffected(), err
}

// database implements [sqlstore.Database].
type database struct {
	querier
	pool *pgxpool.Pool
}

func newDatabase(pool *pgxpool.Pool) *database {
	return &database{querier{pool, statelessMode(pool.Config().ConnConfig)}, pool}
}

// walking rules out the plans that go wrong where rows change state quickly. A bitmap
// scan visits the same dead rows at every poll, since only an index scan marks them,
// and compiling a page's query takes ten times as long as running it.
var walking = pgx.TxOptions{BeginQuery: `BEGIN READ ONLY;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`}

func (d *database) Walk(ctx context.Context, query string, args []any, each func(sqlstore.Row) error) error {
	return pgx.BeginTxFunc(ctx, d.pool, walking, func(tx pgx.Tx) error {
		return querier{tx, d.mode}.Query(ctx, query, args, each)
	})
}

// Held says no: the write function finds out.
func (*database) Held(string) bool { return false }
