package sqlstore

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/saferetry/saferetry/keystore"
)

const (
	resealPage    = 512
	resealWorkers = 32
	// sealedPrefix bytes cover the label and the random nonce, so they name one sealing.
	sealedPrefix = 32
)

// staleRow is a record under a secret other than the current one.
type staleRow struct {
	id   string
	size int64
}

// Reseal moves every record to the current secret, a bounded batch at a time. It
// changes no record's Version or content, so it is safe beside a running
// application, and it can be stopped and run again. progress may be nil; it gets
// the totals after each batch.
func (s *Store) Reseal(ctx context.Context, progress func(keystore.ResealResult)) (keystore.ResealResult, error) {
	var result keystore.ResealResult
	if s.codec == nil {
		return result, errNoSecret
	}
	current := s.codec.Labels()[0]
	for after, seen := "", resealPage; seen == resealPage; {
		var stale []staleRow
		seen = 0
		err := s.db.Query(ctx, "SELECT id, substr(sealed, 1, $1), length(sealed) FROM saferetry_operations WHERE id > $2 ORDER BY id LIMIT $3",
			[]any{len(current), after, resealPage}, func(row Row) error {
				var label []byte
				var size int64
				err := row.Scan(&after, &label, &size)
				if seen++; !bytes.Equal(label, current) {
					stale = append(stale, staleRow{after, size})
				}
				return err
			})
		if err == nil {
			result.Examined += seen
			err = s.resealRows(ctx, stale, current, &result)
		}
		if err != nil {
			return result, fmt.Errorf("keystore: reseal: %w", err)
		}
		if progress != nil {
			progress(result)
		}
	}
	// This is only a hint: an Open that lacks a retired secret still looks for its records.
	if _, err := s.db.Exec(ctx, "UPDATE saferetry_secrets SET retired = true WHERE label <> $1", hex.EncodeToString(current)); err != nil {
		return result, fmt.Errorf("keystore: reseal: retire the older secrets: %w", err)
	}
	return result, nil
}

// resealRows works on several rows at once, so that they share commits.
func (s *Store) resealRows(ctx context.Context, rows []staleRow, current []byte, result *keystore.ResealResult) error {
	var mu sync.Mutex
	var group errgroup.Group
	room := semaphore.NewWeighted(maxBatchBytes)
	for _, row := range rows {
		weight := min(max(row.size, maxBatchBytes/resealWorkers), maxBatchBytes)
		if room.Acquire(ctx, weight) != nil {
			break
		}
		group.Go(func() error {
			defer room.Release(weight)
			moved, err := s.resealRow(ctx, row.id, current)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case moved:
				result.Resealed++
			case errors.Is(err, keystore.ErrUncommitted):
				result.Held++
			case errors.Is(err, keystore.ErrDamaged), errors.Is(err, keystore.ErrWrongSecret), errors.Is(err, keystore.ErrNewerFormat):
				result.Unreadable++
			case !errors.Is(err, keystore.ErrNotFound):
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// resealRow looks again after a conflict: the other writer may use an older secret.
func (s *Store) resealRow(ctx context.Context, id string, current []byte) (moved bool, err error) {
	for {
		r, sealed, err := s.load(ctx, nil, id)
		if err != nil || bytes.HasPrefix(sealed, current) {
			return false, err
		}
		err = s.write(ctx, &Write{
			Kind: Reseal, Summary: keystore.Summary{ID: id, Version: r.Version},
			Sealed: s.codec.Seal(r), Replaces: sealed[:sealedPrefix],
		})
		if !errors.Is(err, keystore.ErrConflict) {
			return err == nil, err
		}
	}
}
