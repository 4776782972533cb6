package main

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"time"

	"github.com/google/uuid"
)

// The statements of an engineer who needs no library. Each commits by itself, and
// the only index is the primary key.
const (
	createByHand = `CREATE TABLE payments (id text PRIMARY KEY, key text NOT NULL, state text NOT NULL,
		created bigint NOT NULL, request bytea NOT NULL, status integer, response text)`
	insertByHand = `INSERT INTO payments (id, key, state, created, request) VALUES ($1, $2, 'pending', $3, $4) ON CONFLICT (id) DO NOTHING`
	updateByHand = `UPDATE payments SET state = 'succeeded', status = $2, response = $3 WHERE id = $1`
	storedByHand = `payments WHERE state = 'succeeded'`
)

// byHand is INSERT, POST, UPDATE.
func (c *child) byHand(exec func(ctx context.Context, query string, args ...any) error) func(context.Context, string) error {
	client := c.client()
	return func(ctx context.Context, id string) error {
		key := uuid.NewString()
		if err := exec(ctx, insertByHand, id, key, time.Now().UnixMicro(), c.body); err != nil {
			return err
		}
		result, err := c.post(ctx, client, key, c.body)
		if err != nil {
			return err
		}
		return exec(ctx, updateByHand, id, result.Status, result.Body)
	}
}

// byHandOnPgx leaves preparing the statements to pgx's cache.
func (c *child) byHandOnPgx(ctx context.Context) (contender, error) {
	pool, err := c.connect(ctx)
	if err != nil {
		return contender{}, err
	}
	exec := func(ctx context.Context, query string, args ...any) error {
		_, err := pool.Exec(ctx, query, args...)
		return err
	}
	return contender{call: c.byHand(exec), stored: countOn(pool, storedByHand)}, exec(ctx, createByHand)
}

// byHandOnSQLite prepares its statements on one connection, so that writers queue in
// Go and never sleep in SQLite's busy handler. The driver is saferetry's.
func (c *child) byHandOnSQLite(ctx context.Context) (contender, error) {
	pragmas := url.Values{"_pragma": {"journal_mode(WAL)", "synchronous(FULL)", "busy_timeout(10000)"}}
	db, err := sql.Open("sqlite", c.Place.Address+"?"+pragmas.Encode())
	if err != nil {
		return contender{}, err
	}
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, createByHand); err != nil {
		return contender{}, err
	}
	insert, insertErr := db.PrepareContext(ctx, insertByHand)
	update, updateErr := db.PrepareContext(ctx, updateByHand)
	prepared := map[string]*sql.Stmt{insertByHand: insert, updateByHand: update}
	return contender{
		call: c.byHand(func(_ context.Context, query string, args ...any) error {
			_, err := prepared[query].Exec(args...) // a context would cost the driver a goroutine
			return err
		}),
		stored: func(ctx context.Context) (n int64, err error) {
			err = db.QueryRowContext(ctx, "SELECT count(*) FROM "+storedByHand).Scan(&n)
			return n, err
		},
	}, errors.Join(insertErr, updateErr)
}
