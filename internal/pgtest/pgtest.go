// Package pgtest gives tests and benchmarks a fresh PostgreSQL database: on the
// server that SAFERETRY_TEST_POSTGRES names, or else in a throw-away cluster on
// loopback. What it starts is removed when the process ends, however it ends.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Variable is the environment variable with the URL of a server to use. Its role
// must be allowed to create databases.
const Variable = "SAFERETRY_TEST_POSTGRES"

// ErrNotInstalled means that a program that the test needs is missing.
var ErrNotInstalled = errors.New("not installed")

// shared is this process's cluster. It lasts until the process ends.
var shared = sync.OnceValues(Start)

// Database creates an empty database, and returns its URL and a function that
// drops it. With no server to use, the error matches [ErrNotInstalled].
func Database(ctx context.Context) (address string, drop func() error, err error) {
	server := strings.TrimSpace(os.Getenv(Variable))
	if server == "" {
		cluster, err := shared()
		if err != nil {
			return "", nil, fmt.Errorf("%s is not set, and %w", Variable, err)
		}
		server = cluster.URL
	}
	u, err := url.Parse(server)
	if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") {
		return "", nil, fmt.Errorf("%s must be a URL like postgres://user:password@host/database", Variable)
	}
	name := "saferetry_test_" + strings.ToLower(rand.Text())
	if err := execute(ctx, server, "CREATE DATABASE "+name); err != nil {
		return "", nil, err
	}
	query := u.Query()
	query.Del("dbname")
	u.Path, u.RawQuery = "/"+name, query.Encode()
	return u.String(), func() error {
		return execute(context.Background(), server, "DROP DATABASE "+name+" WITH (FORCE)")
	}, nil
}

func execute(ctx context.Context, address, statement string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// URL returns the URL of an empty database that lasts as long as the test. With no
// server to use, it skips the test and says why.
func URL(t testing.TB) string {
	t.Helper()
	address, drop, err := Database(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, drop()) })
	return address
}

// Pool returns a pool on the database at address, closed when the test ends.
func Pool(t testing.TB, address string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), address)
	check(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// Private returns a cluster that only this test uses, and so may stop and restart.
// It skips the test if the server programs are not installed.
func Private(t testing.TB) *Cluster {
	t.Helper()
	cluster, err := Start()
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	return cluster
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		t.Skipf("pgtest: %v", err)
	} else if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
}
