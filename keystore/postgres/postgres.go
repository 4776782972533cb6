// Package postgres keeps operations in PostgreSQL, for any number of machines. It
// keeps no state on a connection, so it works behind a transaction pooler.
package postgres

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saferetry/saferetry/internal/pgurl"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqlstore"
)

//go:embed schema.sql
var schema string

// Schema returns the SQL that [Open] runs on a database without the store's
// tables, for teams that run their own migrations. The application's role then
// needs SELECT on saferetry_schema, and SELECT, INSERT, UPDATE and DELETE on
// saferetry_operations and saferetry_secrets, and EXECUTE on the two functions,
// which PostgreSQL grants to everyone by default.
func Schema() string { return schema }

// schemaLock is the advisory lock under which the schema is created.
const schemaLock = "8313473824193475700"

var dialect = sqlstore.Dialect{
	Time:     func(t time.Time) any { return t.Truncate(time.Microsecond) },
	Lateral:  "CROSS JOIN LATERAL (SELECT * FROM saferetry_operations %s) o",
	Indexed:  "date_bin('10 ms', CAST(%s AS timestamptz), TIMESTAMPTZ 'epoch')",
	Head:     " ORDER BY %s FETCH FIRST (CAST(%s AS bigint)) ROWS WITH TIES",
	Bytewise: ` COLLATE "C"`,
	Writes:   sqlstore.Pace{Lanes: 2, Worth: 24, Direct: true},
	Reads:    sqlstore.Pace{Lanes: 2, Worth: 8, Direct: true},
}

type catalog = sqlstore.Store

// Store is a [keystore.Catalog] in PostgreSQL. A Load or a Save is one round trip,
// shared with concurrent ones, and a Save is durable even where synchronous_commit is
// off. It is safe for concurrent use.
//
// It also has three methods for operators:
//
//	// Reseal moves every record to the current secret, beside a running application.
//	Reseal(ctx context.Context, progress func(keystore.ResealResult)) (keystore.ResealResult, error)
//	// Summary reads one record's readable part, and needs no secret.
//	Summary(ctx context.Context, id string) (keystore.Summary, error)
//	// Undelivered counts the outcomes that are late for the Recover handler, and needs no secret.
//	Undelivered(ctx context.Context, cutoff time.Time) (count int, oldest keystore.Summary, err error)
type Store struct {
	*catalog
}

// Open opens the store that the pool's search_path leads to. If there is none, it
// creates the tables, safely even when several processes start at once.
//
// Records are sealed with secret; the older secrets only open them. If the store
// needs a secret that is not among these, the error matches [keystore.ErrWrongSecret].
func Open(ctx context.Context, pool *pgxpool.Pool, secret string, older ...string) (*Store, error) {
	return open(ctx, pool, true, append([]string{secret}, older...))
}

// OpenExisting is like [Open], but fails unless the tables are there. The first
// secret is the current one. With none, the store can list and count, but not load
// or save.
//
// It never introduces a secret: unless [Open] has had the first one as its current
// secret, and no Reseal has retired it, the error matches [keystore.ErrWrongSecret].
func OpenExisting(ctx context.Context, pool *pgxpool.Pool, secrets ...string) (*Store, error) {
	return open(ctx, pool, false, secrets)
}

func open(ctx context.Context, pool *pgxpool.Pool, create bool, secrets []string) (*Store, error) {
	if pool == nil {
		return nil, errors.New("postgres: the pool is nil: make one with pgxpool.New")
	}
	if err := pgurl.Check(&pool.Config().ConnConfig.Config); err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	codec, err := sqlstore.Codec(secrets)
	if err != nil {
		return nil, err
	}
	s, db := new(Store), newDatabase(pool)
	if err = ensureSchema(ctx, pool, db, create); err == nil {
		s.catalog, err = sqlstore.Open(ctx, db, dialect, codec, create)
	}
	if err != nil {
		return nil, fmt.Errorf("postgres: open the store in database %q: %w", pool.Config().ConnConfig.Database, err)
	}
	return s, nil
}

func ensureSchema(ctx context.Context, pool *pgxpool.Pool, db *database, create bool) error {
	exists := func(q querier) (found bool, err error) {
		// Unlike to_regclass, this reads the catalog afresh after waiting for a lock.
		_, err = sqlstore.One(ctx, q, `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables
			WHERE tablename = 'saferetry_schema' AND schemaname = ANY (current_schemas(false)))`, nil, &found)
		return found, err
	}
	if found, err := exists(db.querier); err != nil || found {
		return err
	} else if !create {
		return errors.New("it has no saferetry tables: check the database's name and search_path")
	}
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock("+schemaLock+")"); err != nil {
			return err
		}
		if found, err := exists(querier{tx, db.mode}); err != nil || found {
			return err
		}
		_, err := tx.Exec(ctx, schema)
		return err
	})
	if err != nil {
		return fmt.Errorf("create the tables (a role that may can apply postgres.Schema instead): %w", err)
	}
	return nil
}

// Close waits for the loads and writes under way, and refuses later ones. The pool stays open.
func (s *Store) Close() error { return s.catalog.Close() }

// InTx returns a view of the store for Prepare: what it saves is committed or
// rolled back with tx. If tx leads to another store's tables, the view gives
// [keystore.ErrOtherStore]. That, or a conflict, leaves tx usable. Like tx, the view
// is for one goroutine at a time.
//
// Until tx ends, a Save of the same ID through any Store returns
// [keystore.ErrUncommitted], and one in another transaction waits.
func (s *Store) InTx(tx pgx.Tx) keystore.Store {
	return sqlstore.Within(s.catalog, querier{tx, statelessMode(tx.Conn().Config())})
}

// InSQLTx is [Store.InTx] for a database/sql transaction, as sqlc, sqlx and GORM hold.
func (s *Store) InSQLTx(tx *sql.Tx) keystore.Store {
	return sqlstore.Within(s.catalog, sqlstore.Std{DB: tx})
}
