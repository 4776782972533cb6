// Package sqlite keeps operations in an SQLite file. It needs no server and no
// cgo. Several processes on one machine may share the file, and so may the
// application's own tables; a network file system may not hold it.
package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/internal/sqlstore"
)

//go:embed schema.sql
var schema string

var dialect = sqlstore.Dialect{
	Indexed: "%s",
	Head:    " ORDER BY %s, id LIMIT %s",
	Writes:  sqlstore.Pace{Lanes: 1},
	Time:    func(t time.Time) any { return t.UnixMicro() },
	Lateral: "CROSS JOIN saferetry_operations o WHERE o.rowid IN (SELECT rowid FROM saferetry_operations %s)",
}

type catalog = sqlstore.Store

// Store is a [keystore.Catalog] in an SQLite file. A Save is on disk when it
// returns, and concurrent ones share a commit. It is safe for concurrent use.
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
	db *database
}

// Open opens the store at path, which is a file name and not a URI. It creates the
// tables if needed, and the file too, readable by its owner only.
//
// Records are sealed with secret; the older secrets only open them. If the store
// needs a secret that is not among these, the error matches [keystore.ErrWrongSecret].
func Open(ctx context.Context, path, secret string, older ...string) (*Store, error) {
	return open(ctx, path, true, append([]string{secret}, older...))
}

// OpenExisting is like [Open], but fails unless the file is already a store. The
// first secret is the current one. With none, the store can list and count, but
// not load or save.
//
// It never introduces a secret: unless [Open] has had the first one as its current
// secret, and no Reseal has retired it, the error matches [keystore.ErrWrongSecret].
func OpenExisting(ctx context.Context, path string, secrets ...string) (*Store, error) {
	return open(ctx, path, false, secrets)
}

func open(ctx context.Context, path string, create bool, secrets []string) (*Store, error) {
	codec, err := sqlstore.Codec(secrets)
	if err != nil {
		return nil, err
	}
	pool, err := connect(ctx, path, create)
	if err != nil {
		return nil, err
	}
	s := &Store{db: newDatabase(pool)}
	if err = ensureSchema(ctx, pool, create); err == nil {
		s.catalog, err = sqlstore.Open(ctx, s.db, dialect, codec, create)
	}
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	return s, nil
}

func ensureSchema(ctx context.Context, pool *sql.DB, create bool) error {
	var found bool
	err := pool.QueryRowContext(ctx, "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'saferetry_schema'").Scan(&found)
	if err != nil || found {
		return err
	} else if !create {
		return errors.New("the file is not a saferetry store")
	}
	tx, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, schema); err != nil {
		return fmt.Errorf("create the tables: %w", err)
	}
	return tx.Commit()
}

// Close waits for the writes under way, and closes the file.
func (s *Store) Close() error {
	return errors.Join(s.catalog.Close(), s.db.close())
}

// InTx returns a view of the store for Prepare: what it saves is committed or
// rolled back with tx (see [OpenDB]). If tx is on another store's file, the view
// gives [keystore.ErrOtherStore]. That, or a conflict, leaves tx usable.
//
// Until tx ends, a Save of the same ID through s returns [keystore.ErrUncommitted].
// SQLite has one writer at a time, so all other writes wait for tx: keep it short.
func (s *Store) InTx(tx *sql.Tx) keystore.Store {
	return txStore{sqlstore.Within(s.catalog, sqlstore.Std{DB: tx}), tx, &s.db.holder}
}

type txStore struct {
	sqlstore.TxStore
	tx     *sql.Tx
	holder *holder
}

func (t txStore) Save(ctx context.Context, r keystore.Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// SQLite answers an interrupted write by rolling back the whole transaction,
	// after which the caller's next statements would each commit on their own.
	err := t.TxStore.Save(context.WithoutCancel(ctx), r)
	if err == nil {
		t.holder.add(t.tx, r.ID)
	}
	return err
}
