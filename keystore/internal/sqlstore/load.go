package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// BatchTimeout ends a batch on a connection that has gone silent. A shared batch
// belongs to no one caller, so no caller's context can.
const BatchTimeout = 30 * time.Second

const sealedColumns = "version, created, sealed"

func sealedFields(row *Write) []any { return []any{&row.Version, moment{&row.Created}, &row.Sealed} }

// Load implements [keystore.Store]. Where a query is a round trip, concurrent calls share one.
func (s *Store) Load(ctx context.Context, id string) (keystore.Record, error) {
	r, _, err := s.load(ctx, nil, id)
	return r, err
}

// load returns a record, and the sealed bytes that it came from. tx is nil outside a transaction.
func (s *Store) load(ctx context.Context, tx Querier, id string) (r keystore.Record, sealed []byte, err error) {
	row := &Write{Summary: keystore.Summary{ID: id}}
	switch {
	case s.codec == nil:
		err = errNoSecret
	case tx == nil && s.reads != nil && isID(id):
		err = s.reads.do(ctx, row)
	default:
		err = find(ctx, cmp.Or[Querier](tx, s.db), sealedColumns, id, sealedFields(row)...)
	}
	if err != nil {
		return r, nil, err
	}
	r, err = s.codec.Open(id, row.Sealed)
	if err == nil && (r.Version != row.Version || r.Created.UnixMicro() != row.Created.UnixMicro()) {
		// No Save could ever follow this record.
		return keystore.Record{}, nil, fmt.Errorf("operation %q does not match its row: %w", id, keystore.ErrDamaged)
	}
	return r, row.Sealed, err
}

// readAll fills in a batch of rows with one query. That starts after every row was
// asked for, so it sees all that was saved before.
func (s *Store) readAll(ctx context.Context, batch *Batch) {
	ctx, cancel := context.WithTimeout(ctx, BatchTimeout)
	defer cancel()
	missing := make(map[string][]*Write, len(batch.writes))
	for _, w := range batch.writes {
		missing[w.ID] = append(missing[w.ID], w)
	}
	var next Write
	answer := func(id string, err error) {
		for _, w := range missing[id] {
			w.Version, w.Created, w.Sealed, w.Err = next.Version, next.Created, next.Sealed, err
		}
		delete(missing, id)
	}
	if len(missing) > 1 { // a query for one is quicker to plan
		withID := append(sealedFields(&next), &next.ID)
		err := s.db.Query(ctx, "SELECT "+sealedColumns+", id FROM saferetry_operations WHERE id = ANY ($1)",
			[]any{slices.Collect(maps.Keys(missing))}, func(row Row) error {
				err := row.Scan(withID...)
				if err == nil {
					answer(next.ID, nil)
				}
				return err
			})
		if !errors.Is(err, keystore.ErrDamaged) { // which is one row's fault, so the rest go alone
			for id := range missing {
				answer(id, notRead(id, err))
			}
		}
	}
	for id := range missing {
		answer(id, find(ctx, s.db, sealedColumns, id, sealedFields(&next)...))
	}
}

// find scans some columns of one operation.
func find(ctx context.Context, q Querier, columns, id string, dest ...any) error {
	if !isID(id) {
		return keystore.ErrNotFound
	}
	found, err := One(ctx, q, "SELECT "+columns+" FROM saferetry_operations o WHERE id = $1", []any{id}, dest...)
	if err != nil || !found {
		return notRead(id, err)
	}
	return nil
}

// notRead is the error for a row that a query did not give. Only a query that ended well proves it absent.
func notRead(id string, err error) error {
	if err == nil {
		return keystore.ErrNotFound
	}
	return fmt.Errorf("keystore: read operation %q: %w", id, err)
}
