package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// lockTimeout is how long a write waits for another connection's transaction.
const lockTimeout = 10 * time.Second

// OpenDB opens the file at path for the application's own tables, with the
// settings that [Store.InTx] needs: commits are durable, and a transaction takes
// the write lock when it begins, waiting up to 10 s for it. Foreign keys are on.
// It creates the file as [Open] does, and may be called before or after it.
func OpenDB(ctx context.Context, path string) (*sql.DB, error) {
	return connect(ctx, path, true)
}

func connect(ctx context.Context, path string, create bool) (*sql.DB, error) {
	file, err := locate(path, create)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	options := url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", lockTimeout.Milliseconds()),
		"synchronous(FULL)",
		"fullfsync(1)", // on macOS, a plain fsync stops at the drive's cache
		"foreign_keys(1)",
		"journal_size_limit(67108864)",
	}}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), RawQuery: options.Encode()}
	pool, err := sql.Open("sqlite", uri.String())
	if err == nil && create {
		if err = useWAL(ctx, pool); err != nil {
			pool.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	return pool, nil
}

// locate returns the absolute name of a file that exists. SQLite gives its -wal
// and -shm files the same permissions.
func locate(path string, create bool) (string, error) {
	if path == "" || path == ":memory:" {
		return "", fmt.Errorf("%q is not a file name: a store that need not last is keystore.NewMemory", path)
	}
	file, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	// A file that exists is never opened here: closing it would drop the locks that
	// this process's connections hold on it.
	info, err := os.Stat(file)
	switch {
	case create && errors.Is(err, fs.ErrNotExist):
		f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return file, nil
		} else if err != nil {
			return "", err
		}
		return file, f.Close()
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%q is not a regular file", path)
	case create && info.Size() == 0 && info.Mode().Perm()&0o077 != 0:
		return file, os.Chmod(file, 0o600)
	}
	return file, nil
}

// useWAL makes a change that lasts, and that does not wait for locks by itself.
func useWAL(ctx context.Context, pool *sql.DB) error {
	var mode string
	err := whileBusy(func() error { return pool.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode) })
	if err == nil && mode != "wal" {
		return fmt.Errorf("the file stays in journal mode %q, and the store needs WAL", mode)
	}
	return err
}

// whileBusy repeats try while another connection holds the lock. SQLite's own
// waiting backs off to 100 ms, which lets a busy process starve another.
func whileBusy(try func() error) error {
	for start := time.Now(); ; time.Sleep(rand.N(2 * time.Millisecond)) {
		err := try()
		if e, ok := errors.AsType[*modernc.Error](err); !ok || e.Code()&0xff != codes.SQLITE_BUSY {
			return err
		}
		if time.Since(start) > lockTimeout {
			return fmt.Errorf("a transaction has held the file for %v; if it is yours, commit before making the call: %w", lockTimeout, err)
		}
	}
}
