package keystore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// PurgeOptions says what [Purge] removes.
type PurgeOptions struct {
	Before   time.Time         // required: only operations last changed before this
	Provider string            // empty: all
	DryRun   bool              // count, and change nothing
	Progress func(PurgeResult) // called with the totals after each batch; may be nil
}

// PurgeResult counts what [Purge] did.
type PurgeResult struct {
	Tombstoned int // successes reduced to a tombstone
	Deleted    int // failures removed
	Unreadable int // successes left alone because they could not be opened
}

const purgeWorkers = 64

// Purge erases old settled operations, a bounded batch at a time. A failure is
// deleted, once the provider has forgotten its keys. A success becomes a small
// tombstone, which still stops the same ID from being sent again. It never touches
// an open operation, or one whose outcome a recovery handler has yet to accept.
func Purge(ctx context.Context, c Catalog, o PurgeOptions) (PurgeResult, error) {
	if o.Before.IsZero() {
		return PurgeResult{}, errors.New("keystore: PurgeOptions.Before is required")
	}
	// An ID that is deleted and used again must get a later Created.
	if now := time.Now().Truncate(time.Microsecond); o.Before.After(now) {
		o.Before = now
	}
	p := purger{catalog: c, dryRun: o.DryRun}
	f := Filter{States: []State{Succeeded, Failed}, Provider: o.Provider, Before: o.Before, SkipPurged: true}
	for after := (Cursor{}); ; {
		page, err := c.Page(ctx, f, after, pageSize)
		if err != nil || len(page) == 0 {
			return p.result, err
		}
		var batch errgroup.Group
		batch.SetLimit(purgeWorkers)
		for _, s := range page {
			if s.Due.IsZero() && s.Updated.Before(o.Before) && (s.State == Succeeded || keysForgotten(s)) {
				batch.Go(func() error { return p.purge(ctx, s) })
			}
			after = Cursor{s.Created, s.ID}
		}
		if err := batch.Wait(); err != nil {
			return p.result, err
		}
		if o.Progress != nil {
			o.Progress(p.result)
		}
	}
}

// keysForgotten reports whether the provider's memory of every key sent is over.
// Until then, a caller could offer such a key again, and with the record gone its
// age would be counted from zero.
func keysForgotten(s Summary) bool {
	if s.KeyExpires.IsZero() {
		return true
	}
	lifetime := s.KeyExpires.Sub(s.Created) // or more, less the sender's margin
	return time.Since(s.Updated)-lifetime > lifetime/8
}

type purger struct {
	catalog Catalog
	dryRun  bool

	mu     sync.Mutex
	result PurgeResult
}

func (p *purger) purge(ctx context.Context, s Summary) error {
	erase, count := p.bury, &p.result.Tombstoned
	if s.State == Failed {
		erase, count = p.catalog.Delete, &p.result.Deleted
	}
	var err error
	if !p.dryRun {
		err = erase(ctx, s)
	}
	switch {
	case errors.Is(err, ErrConflict), errors.Is(err, ErrNotFound), errors.Is(err, ErrUncommitted):
		return nil // in use again since it was listed
	case errors.Is(err, ErrDamaged), errors.Is(err, ErrWrongSecret), errors.Is(err, ErrNewerFormat):
		count = &p.result.Unreadable
	case err != nil:
		return fmt.Errorf("purge operation %q: %w", s.ID, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	*count++
	return nil
}

func (p *purger) bury(ctx context.Context, s Summary) error {
	r, err := p.catalog.Load(ctx, s.ID)
	if err != nil {
		return err
	}
	if r.Version != s.Version || r.Created.UnixMicro() != s.Created.UnixMicro() || r.State != Succeeded {
		return ErrConflict
	}
	return p.catalog.Save(ctx, tombstone(r))
}

// tombstone keeps what it takes to recognise the same request and say that it happened.
func tombstone(r Record) Record {
	t := Record{
		ID: r.ID, Key: r.Key, State: r.State, Version: r.Version + 1, Reason: r.Reason,
		Provider: r.Provider, Owner: r.Owner, Attempts: r.Attempts,
		Created: r.Created, Updated: r.Updated, Fingerprint: r.Fingerprint, Purged: true,
	}
	if r.Response != nil {
		t.Response = &Response{StatusCode: r.Response.StatusCode}
		if location := r.Response.Header.Get("Location"); location != "" {
			t.Response.Header = http.Header{"Location": {location}}
		}
	}
	return t
}
