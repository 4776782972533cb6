package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqlstore"
)

// commitTimeout ends a batch on a connection that has gone silent. A batch belongs
// to no one caller, so no caller's context can.
const commitTimeout = 30 * time.Second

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
type database struct{ querier }

func newDatabase(pool *pgxpool.Pool) *database {
	return &database{querier{pool, statelessMode(pool.Config().ConnConfig)}}
}

// Held says no: the write function finds out.
func (*database) Held(string) bool { return false }

func (d *database) Commit(batch []*sqlstore.Write) error {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	var written, busy []string
	_, err := sqlstore.One(ctx, d, "SELECT written, busy FROM saferetry_write_1($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
		columns(batch), &written, &busy)
	if err != nil {
		return classify(err)
	} else if len(written) == len(batch) {
		return nil
	}
	outcomes := make(map[string]error, len(batch))
	for _, w := range batch {
		outcomes[w.ID] = keystore.ErrConflict
	}
	for _, id := range written {
		outcomes[id] = nil
	}
	for _, id := range busy {
		outcomes[id] = sqlstore.ErrBusy
	}
	for _, w := range batch {
		w.Err = outcomes[w.ID]
	}
	return nil
}

// columns returns the write function's arguments.
func columns(batch []*sqlstore.Write) []any {
	type write = *sqlstore.Write
	return []any{
		column(batch, func(w write) int16 { return int16(w.Kind) }),
		column(batch, func(w write) string { return w.ID }),
		column(batch, func(w write) int64 { return w.Version }),
		column(batch, func(w write) pgtype.Timestamptz { return timestamp(w.Created, true) }),
		column(batch, func(w write) []byte { return w.Sealed }),
		column(batch, func(w write) []byte { return w.Replaces }),
		column(batch, func(w write) string { return w.Key }),
		column(batch, func(w write) string { return string(w.State) }),
		column(batch, func(w write) string { return w.Provider }),
		column(batch, func(w write) string { return w.Owner }),
		column(batch, func(w write) pgtype.Timestamptz { return timestamp(w.Updated, true) }),
		column(batch, func(w write) pgtype.Timestamptz { return timestamp(w.KeyExpires, false) }),
		column(batch, func(w write) pgtype.Timestamptz { return timestamp(w.Due, false) }),
		column(batch, func(w write) bool { return w.Purged }),
	}
}

func column[T any](batch []*sqlstore.Write, field func(*sqlstore.Write) T) []T {
	values := make([]T, len(batch))
	for i, w := range batch {
		values[i] = field(w)
	}
	return values
}

// timestamp makes the zero time NULL, unless the column requires a value.
func timestamp(t time.Time, required bool) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t.Truncate(time.Microsecond), Valid: required || !t.IsZero()}
}

// classify marks the errors that prove a rollback. Any other, such as a lost
// connection or a pooler's complaint, may have come after the commit.
func classify(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.SeverityUnlocalized != "ERROR" || len(e.Code) < 2 {
		return err
	}
	switch e.Code {
	case "55P03": // lock_not_available
		return sqlstore.RolledBack{Err: keystore.ErrUncommitted}
	case "40001", "40P01", "57014": // serialization_failure, deadlock_detected, query_canceled
		return sqlstore.RolledBack{Err: fmt.Errorf("%w: %w", sqlstore.ErrBusy, err)}
	}
	switch e.Code[:2] {
	case "22", "23", "54", "P0": // bad data, a constraint, a size limit, a trigger
		return sqlstore.RolledBack{Err: err}
	}
	return err
}
