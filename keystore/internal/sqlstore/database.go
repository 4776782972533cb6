// Package sqlstore is what the SQLite and PostgreSQL stores share: the row, the
// queries, the queue that commits writes together, and the handling of secrets.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Querier runs statements whose parameters are $1, $2 and so on.
type Querier interface {
	// Query calls each for every row of the result.
	Query(ctx context.Context, query string, args []any, each func(Row) error) error
	// Exec returns the number of rows that the statement changed.
	Exec(ctx context.Context, query string, args ...any) (int64, error)
}

// Row is one row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Dialect is where the databases' SQL differs.
type Dialect struct {
	// Time turns a time into a parameter.
	Time func(time.Time) any
	// Lateral is a join, named o, of the operations that the clauses in place of %s
	// select. The clauses refer to the tables before the join.
	Lateral string
	// Indexed is the time in place of %s as the indexes hold it, which may be rounded down.
	Indexed string
	// Head orders by an indexed time, the first %s, and keeps the rows that come first
	// by that time and then by ID: as many as the second %s, or a few more.
	Head string
	// Bytewise follows a text value, so that lower() changes only its ASCII letters.
	Bytewise string
	// Writes is the pace of new writes. Reads has no lanes unless the database has arrays,
	// and a query costs enough to be shared.
	Writes, Reads Pace
}

// Database is one database under a [Store].
type Database interface {
	Querier

	// Walk is Query for a statement that must step through an index, whatever the
	// database's statistics say.
	Walk(ctx context.Context, query string, args []any, each func(Row) error) error

	// Commit applies a batch's wanted writes in one durable transaction, and sets
	// Err on those that changed nothing. An error stands for all of them: it is a
	// [RolledBack] if certainly none was applied. Calls may overlap.
	Commit(ctx context.Context, batch *Batch) error

	// Held reports whether an open transaction is known to hold the ID. A database
	// that finds out by trying says no here.
	Held(id string) bool
}

// ErrBusy means that a write was not applied and should be tried again.
var ErrBusy = errors.New("keystore: the database stayed too busy to take the write")

// RolledBack is the failure of a batch that certainly changed nothing, and that
// may be the fault of a single write.
type RolledBack struct{ Err error }

func (e RolledBack) Error() string { return e.Err.Error() }
func (e RolledBack) Unwrap() error { return e.Err }

// Std is a [Querier] on a *sql.DB or a *sql.Tx.
type Std struct {
	DB interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
}

// Query implements [Querier].
func (s Std) Query(ctx context.Context, query string, args []any, each func(Row) error) error {
	rows, err := s.DB.QueryContext(ctx, query, args...)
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

// Exec implements [Querier].
func (s Std) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := s.DB.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// One scans the first row of a query into dest, and reports whether there was one.
func One(ctx context.Context, q Querier, query string, args []any, dest ...any) (found bool, err error) {
	err = q.Query(ctx, query, args, func(row Row) error {
		found = true
		return row.Scan(dest...)
	})
	return found, err
}
