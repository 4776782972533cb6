package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/postgres"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

const ordersTable = `CREATE TABLE IF NOT EXISTS orders (
	id        TEXT PRIMARY KEY,
	customer  TEXT NOT NULL,
	amount    BIGINT NOT NULL,
	starts_at TEXT NOT NULL,
	coupon    TEXT UNIQUE,
	status    TEXT NOT NULL,

	operation_id      TEXT NOT NULL UNIQUE,
	operation_key     TEXT NOT NULL,
	operation_revision BIGINT NOT NULL -- of the record that status was copied from
)`

// database holds both the orders and saferetry's operations, so that one transaction
// can write to both.
type database struct {
	*sql.DB
	store keystore.Store
	inTx  func(*sql.Tx) keystore.Store
	close func()
}

func openDatabase(ctx context.Context, location, secret string) (*database, error) {
	open, schema := openSQLite, ordersTable
	if strings.Contains(location, "://") {
		// Without the lock, shops that start together would race to create the table.
		open, schema = openPostgres, "SELECT pg_advisory_xact_lock(hashtext('shop'));"+ordersTable
	}
	db, err := open(ctx, location, secret)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		db.close()
		return nil, fmt.Errorf("create the orders table: %w", err)
	}
	return db, nil
}

func openSQLite(ctx context.Context, path, secret string) (*database, error) {
	store, err := sqlite.Open(ctx, path, secret)
	if err != nil {
		return nil, err
	}
	db, err := sqlite.OpenDB(ctx, path)
	if err != nil {
		store.Close()
		return nil, err
	}
	return &database{db, store, store.InTx, func() { closeAll(store, db) }}, nil
}

func openPostgres(ctx context.Context, url, secret string) (*database, error) {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, err
	}
	store, err := postgres.Open(ctx, pool, secret)
	if err != nil {
		pool.Close()
		return nil, err
	}
	db := stdlib.OpenDBFromPool(pool)
	return &database{db, store, store.InSQLTx, func() { closeAll(store, db); pool.Close() }}, nil
}

// closeAll can ignore errors, since each write was durable when it returned.
func closeAll(all ...io.Closer) {
	for _, c := range all {
		c.Close()
	}
}
