package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"regexp"
	"sync"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqlstore"
)

// maxConnections is the writer and the readers, each with a page cache of its own.
const maxConnections = 1 + 8

// database implements [sqlstore.Database].
type database struct {
	sqlstore.Std
	holder
	pool *sql.DB

	writing      sync.Mutex
	writer       *writer // nil before the first write, and after a failed one
	checkpointer checkpointer
}

func newDatabase(pool *sql.DB) *database {
	pool.SetMaxOpenConns(maxConnections)
	pool.SetMaxIdleConns(maxConnections)
	return &database{Std: sqlstore.Std{DB: pool}, pool: pool, checkpointer: checkpointer{pages: checkpointPages}}
}

func (d *database) Walk(ctx context.Context, query string, args []any, each func(sqlstore.Row) error) error {
	return d.Query(ctx, query, args, each)
}

func (d *database) Commit(_ context.Context, batch *sqlstore.Batch) (err error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.writer == nil {
		if d.writer, err = newWriter(d.pool); err != nil {
			return err
		}
	}
	if err = d.writer.apply(batch); err != nil {
		d.dropWriter()
		return err
	}
	d.checkpointIfDue()
	return nil
}

func (d *database) dropWriter() {
	if d.writer != nil {
		d.writer.discard()
		d.writer = nil
	}
}

// close follows the last Commit.
func (d *database) close() error {
	d.checkpointer.done.Wait()
	d.writing.Lock()
	defer d.writing.Unlock()
	d.dropWriter()
	return d.pool.Close()
}

// writer is the one connection that commits batches, with its prepared statements.
type writer struct {
	conn          *sql.Conn
	begin, commit *sql.Stmt
	statements    [len(sqlstore.Statements)]*sql.Stmt
	prepared      []*sql.Stmt // all of the above
}

// numbered matches parameters that the driver would look up by name on every call.
var numbered = regexp.MustCompile(`\$\d+`)

func newWriter(pool *sql.DB) (*writer, error) {
	ctx := context.Background()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{conn: conn}
	prepare := func(query string) (stmt *sql.Stmt) {
		if err == nil {
			if stmt, err = conn.PrepareContext(ctx, query); err == nil {
				w.prepared = append(w.prepared, stmt)
			}
		}
		return stmt
	}
	w.begin, w.commit = prepare("BEGIN IMMEDIATE"), prepare("COMMIT")
	for kind, query := range sqlstore.Statements {
		w.statements[kind] = prepare(numbered.ReplaceAllString(query, "?"))
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, "PRAGMA busy_timeout = 0; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = "+backstopPages)
	}
	if err != nil {
		w.discard()
		return nil, err
	}
	return w, nil
}

// apply may leave a transaction open when it fails: the writer must be discarded.
func (w *writer) apply(batch *sqlstore.Batch) error {
	if err := whileBusy(func() error { _, err := w.begin.Exec(); return err }); err != nil {
		return err
	}
	// Writes that arrive while these are applied join them, and share the wait for the disk.
	for writes := batch.Wanted(); len(writes) > 0; writes = batch.Grow() {
		for _, write := range writes {
			if err := w.exec(write); err != nil {
				return sqlstore.RolledBack{Err: err}
			}
		}
	}
	_, err := w.commit.Exec()
	return err
}

func (w *writer) exec(write *sqlstore.Write) error {
	result, err := w.statements[write.Kind].Exec(write.Args(dialect)...)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if changed == 0 {
		write.Err = keystore.ErrConflict
	}
	return err
}

// discard closes the connection for good, which rolls back what it has not committed.
func (w *writer) discard() {
	for _, stmt := range w.prepared {
		stmt.Close()
	}
	_ = w.conn.Raw(func(any) error { return driver.ErrBadConn })
}
