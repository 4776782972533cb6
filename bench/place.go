package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/saferetry/saferetry/internal/pgtest"
)

const (
	inMemory   = "memory"
	onSQLite   = "sqlite"
	onPostgres = "postgres"
)

var (
	stores        = []string{inMemory, onSQLite, onPostgres}
	durableStores = stores[1:]
	storeNames    = map[string]string{inMemory: "Memory", onSQLite: "SQLite", onPostgres: "PostgreSQL"}
)

// place is where a contender keeps its tables: an SQLite file, or a PostgreSQL
// schema. Dropping a whole database would force a checkpoint before every round.
type place struct {
	Address string // a file name or a URL
	Schema  string
	Label   string // tells trials apart that differ only in their place
}

func (b *bench) newPlace(ctx context.Context, store, label string) (p place, err error) {
	name := fmt.Sprint("round_", b.places.Add(1))
	switch store {
	case onSQLite:
		dir := filepath.Join(b.scratch, name)
		return place{filepath.Join(dir, "store.db"), "", label}, os.Mkdir(dir, 0o700)
	case onPostgres:
		if b.postgres == nil {
			if b.postgres, err = startDatabase(ctx); err != nil {
				return p, err
			}
		}
		_, err = b.postgres.conn.Exec(ctx, "CREATE SCHEMA "+name)
		return place{b.postgres.URL + "&search_path=" + name, name, label}, err
	}
	return p, nil
}

func (b *bench) remove(ctx context.Context, p place) (err error) {
	if p.Schema != "" {
		_, err = b.postgres.conn.Exec(context.WithoutCancel(ctx), "DROP SCHEMA "+p.Schema+" CASCADE")
	} else if p.Address != "" {
		err = os.RemoveAll(filepath.Dir(p.Address))
	}
	return err
}

// database is the one throw-away PostgreSQL that every contender uses.
type database struct {
	*pgtest.Cluster
	conn        *pgx.Conn
	description string
}

func startDatabase(ctx context.Context) (d *database, err error) {
	d = new(database)
	if d.Cluster, err = pgtest.Start(); err != nil {
		return nil, err
	}
	var durable bool
	if d.conn, err = pgx.Connect(ctx, d.URL); err == nil {
		err = d.conn.QueryRow(ctx, `SELECT bool_and(setting = 'on'), format('%s on loopback; %s; shared_buffers %s',
				split_part(current_setting('server_version'), ' ', 1), string_agg(name || ' ' || setting, ', '), current_setting('shared_buffers'))
			FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes')`).Scan(&durable, &d.description)
	}
	if err == nil && !durable {
		err = errors.New("commits are not durable: " + d.description)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *database) close() error {
	return errors.Join(d.conn.Close(context.Background()), d.Close())
}

// connect returns a pool with all its connections open, so that no round pays for logging in.
func (c *child) connect(ctx context.Context) (*pgxpool.Pool, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprint(c.Place.Address, "&pool_max_conns=", c.Pool))
	if err != nil {
		return nil, err
	}
	conns := make([]*pgxpool.Conn, c.Pool)
	var group errgroup.Group
	for i := range conns {
		group.Go(func() (err error) {
			conns[i], err = pool.Acquire(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, conn := range conns {
		conn.Release()
	}
	return pool, nil
}

func countOn(pool *pgxpool.Pool, from string) func(context.Context) (int64, error) {
	return func(ctx context.Context) (n int64, err error) {
		err = pool.QueryRow(ctx, "SELECT count(*) FROM "+from).Scan(&n)
		return n, err
	}
}
