// Package orderstore keeps each order's one payment in columns of the shop's own
// orders table. The operation ID is the order's ID. It is a plain KeyStore: it
// cannot list, so repeating the call finishes a payment, and Recover is not on offer.
package orderstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/saferetry/saferetry/keystore"
)

// Migration adds the columns, on PostgreSQL or SQLite.
const Migration = `
ALTER TABLE orders ADD COLUMN payment_key     text;
ALTER TABLE orders ADD COLUMN payment_state   text;
ALTER TABLE orders ADD COLUMN payment_version bigint NOT NULL DEFAULT 0;
ALTER TABLE orders ADD COLUMN payment_record  bytea;`

// Store is a [keystore.Store] on the orders table. DB's commits must be durable.
type Store struct {
	DB    *sql.DB
	Codec *keystore.Codec
}

// Load returns the order's payment, or ErrNotFound if it has none yet.
func (s Store) Load(ctx context.Context, id string) (keystore.Record, error) {
	var sealed []byte
	err := s.DB.QueryRowContext(ctx, "SELECT payment_record FROM orders WHERE id = $1 AND payment_version > 0", id).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return keystore.Record{}, keystore.ErrNotFound
	} else if err != nil {
		return keystore.Record{}, err
	}
	return s.Codec.Open(id, sealed)
}

// Save writes the payment if the order's row still has the version before it.
func (s Store) Save(ctx context.Context, r keystore.Record) error {
	result, err := s.DB.ExecContext(ctx, `
		UPDATE orders SET payment_key = $1, payment_state = $2, payment_record = $3, payment_version = $4
		WHERE id = $5 AND payment_version = $6`,
		r.Key, string(r.State), s.Codec.Seal(r), r.Version, r.ID, r.Version-1)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed == 1 {
		return err
	}
	// A missing order is no conflict: trying again would never help.
	if err := s.DB.QueryRowContext(ctx, "SELECT id FROM orders WHERE id = $1", r.ID).Scan(new(string)); err != nil {
		return fmt.Errorf("find order %q, which must be committed before it is paid: %w", r.ID, err)
	}
	return keystore.ErrConflict
}
