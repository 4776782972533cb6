package sqlite

import (
	"context"
	"sync"
	"sync/atomic"
)

// SQLite copies its log into the file on the connection that commits, and no write
// goes on meanwhile. In a large store the pages lie far apart, and that wait is
// long. So another connection does most of the copying.
const (
	checkpointPages = 8000    // of 4 KiB in the log; a longer one copies the busiest pages less often
	backstopPages   = "16000" // at which the writer copies the log itself after all
	commitsPerLook  = 8
	passesBeside    = 4
)

type checkpointer struct {
	pages   int // in the log, at which it starts
	commits int // guarded by the writer's lock
	running atomic.Bool
	done    sync.WaitGroup
}

// checkpointIfDue follows a commit, under the writer's lock.
func (d *database) checkpointIfDue() {
	c := &d.checkpointer
	if c.commits++; c.running.Load() || c.commits%commitsPerLook != 0 {
		return
	}
	var busy, pages, copied int
	err := d.writer.conn.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(NOOP)").Scan(&busy, &pages, &copied)
	if err == nil && pages >= c.pages {
		c.running.Store(true)
		c.done.Go(d.checkpoint)
	}
}

// checkpoint ignores failures: the log still holds every commit, and a later look tries again.
func (d *database) checkpoint() {
	defer d.checkpointer.running.Store(false)
	ctx := context.Background()
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	const pass = "PRAGMA wal_checkpoint(PASSIVE)"
	// Each pass copies what was committed during the one before. SQLite syncs the
	// file, which is the slow part, in the first that catches up with the writer.
	for range passesBeside {
		if _, err := conn.ExecContext(ctx, pass); err != nil {
			return
		}
	}
	// The log starts over only once all of it is copied, so the writer waits for the last, short pass.
	d.writing.Lock()
	defer d.writing.Unlock()
	_, _ = conn.ExecContext(ctx, pass)
}
