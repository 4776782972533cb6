package pgtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Cluster is a throw-away PostgreSQL server on loopback. Its durability settings
// are the defaults: fsync and synchronous_commit are on.
type Cluster struct {
	// URL leads to the empty database "postgres", as the superuser. A restart keeps it.
	URL string

	home  *home
	pgCtl string
	port  int
}

// Program returns the path of one of PostgreSQL's programs, from PATH or Debian's
// folders. If there is none, the error matches [ErrNotInstalled].
func Program(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	if _, err := os.Stat("/usr/sbin/" + name); err == nil {
		found = append(found, "/usr/sbin/"+name)
	}
	if len(found) == 0 {
		return "", fmt.Errorf("%s is %w (on Debian: apt-get install postgresql pgbouncer)", name, ErrNotInstalled)
	}
	return slices.Max(found), nil
}

// Start creates and starts a cluster. It is removed by Close, or when the process
// ends. Without the server programs, the error matches [ErrNotInstalled].
func Start() (*Cluster, error) {
	pgCtl, err := Program("pg_ctl")
	if err != nil {
		return nil, err
	}
	c := &Cluster{pgCtl: pgCtl}
	if c.home, err = newHome(`"$1" stop -D data -m immediate`, pgCtl); err != nil {
		return nil, err
	}
	if err := c.create(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) create() error {
	password := rand.Text()
	if err := c.home.write("password", password); err != nil {
		return err
	}
	err := c.home.run(c.pgCtl, "init", "-D", "data", "-o",
		"--username=postgres --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync")
	if err != nil {
		return err
	}
	c.port, err = onFreePort(func(port int) error {
		c.port = port
		return c.Up()
	})
	c.URL = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", password, c.port)
	return err
}

// Up starts a server that is down, and returns once it accepts connections.
func (c *Cluster) Up() error {
	return c.home.run(c.pgCtl, "start", "-w", "-D", "data", "-l", "log", "-o",
		fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=200", c.port))
}

// Down stops the server as a crash would: with no checkpoint, and no warning to clients.
func (c *Cluster) Down() error {
	return c.home.run(c.pgCtl, "stop", "-w", "-D", "data", "-m", "immediate")
}

// Restart is Down, then Up.
func (c *Cluster) Restart() error {
	if err := c.Down(); err != nil {
		return err
	}
	return c.Up()
}

// Close stops the server and removes its files.
func (c *Cluster) Close() error { return c.home.close() }
