package pgtest

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
)

const poolerConfig = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_reset_query_always = 1
logfile = log
pidfile = pid
`

// Pooler starts PgBouncer in transaction mode in front of the database at address,
// and returns the URL through it. It discards a connection's state after every
// transaction. It skips the test if PgBouncer is not installed.
func Pooler(t testing.TB, address string) (pooled string) {
	t.Helper()
	program, err := Program("pgbouncer")
	check(t, err)
	target, err := pgx.ParseConfig(address)
	check(t, err)
	h, err := newHome(`kill -QUIT "$(cat "$1")"`, "pid")
	check(t, err)
	t.Cleanup(func() { check(t, h.close()) })
	check(t, h.write("users", fmt.Sprintf("%q %q\n", target.User, target.Password)))
	port, err := onFreePort(func(port int) error {
		if err := h.write("config", fmt.Sprintf(poolerConfig, target.Host, target.Port, port)); err != nil {
			return err
		}
		return h.run(program, "--daemon", "config")
	})
	check(t, err)

	pooled = (&url.URL{
		Scheme: "postgres", User: url.UserPassword(target.User, target.Password),
		Host: fmt.Sprintf("127.0.0.1:%d", port), Path: "/" + target.Database, RawQuery: "sslmode=disable",
	}).String()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	check(t, backoff.Retry(func() error { return execute(ctx, pooled, "SELECT 1") },
		backoff.WithContext(backoff.NewConstantBackOff(20*time.Millisecond), ctx)))
	return pooled
}
