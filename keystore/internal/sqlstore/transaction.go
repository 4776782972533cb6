package sqlstore

import (
	"cmp"
	"context"
	"fmt"

	"github.com/saferetry/saferetry/keystore"
)

// insertIfHome is the statement for [Insert], but only in the store whose identity is $13.
const insertIfHome = insertInto + " SELECT " + insertValues + " FROM saferetry_schema WHERE store = $13 ON CONFLICT (id) DO NOTHING"

// Within returns a view of s that reads and writes through a caller's transaction.
func Within(s *Store, tx Querier) TxStore { return TxStore{s, tx} }

// TxStore is a [keystore.Store] inside a caller's transaction.
type TxStore struct {
	store *Store
	tx    Querier
}

// Uncommitted marks a store whose writes are not yet durable, which a transport refuses.
func (TxStore) Uncommitted() {}

// Identity implements [keystore.Identified]. Load, and the Save of a new record, check that the transaction agrees.
func (t TxStore) Identity() string { return t.store.identity }

// Load implements [keystore.Store].
func (t TxStore) Load(ctx context.Context, id string) (keystore.Record, error) {
	if err := t.checkHome(ctx); err != nil {
		return keystore.Record{}, err
	}
	r, _, err := t.store.load(ctx, t.tx, id)
	return r, err
}

// Save sees a conflict as a statement that changed no row, which leaves the
// transaction usable.
func (t TxStore) Save(ctx context.Context, r keystore.Record) error {
	w, err := t.store.seal(&r)
	if err != nil {
		return err
	}
	statement, args := Statements[w.Kind], w.Args(t.store.dialect)
	if w.Kind == Insert {
		statement, args = insertIfHome, append(args, t.store.identity)
	}
	changed, err := t.tx.Exec(ctx, statement, args...)
	if err != nil {
		return fmt.Errorf("keystore: write operation %q in the transaction, which must be on the store's database: %w", r.ID, err)
	} else if changed == 0 {
		return cmp.Or(t.checkHome(ctx), keystore.ErrConflict)
	}
	return nil
}

func (t TxStore) checkHome(ctx context.Context) error {
	found, err := identityOf(ctx, t.tx)
	if err == nil && found != t.store.identity {
		return keystore.ErrOtherStore
	}
	return err
}
