package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/saferetry/saferetry/keystore"
)

// SchemaVersion is the version of the tables that this release reads and writes.
const SchemaVersion = 1

// A write that certainly changed nothing is tried again after pauses that double.
const (
	firstPause = 2 * time.Millisecond
	maxPause   = 64 * time.Millisecond
	heldTries  = 7 // about 130 ms: a transaction on its way to commit is not reported
	busyLimit  = 30 * time.Second
)

// Store is a [keystore.Catalog] on a [Database].
type Store struct {
	db       Database
	dialect  Dialect
	identity string
	codec    *keystore.Codec // nil: listing and counting only

	// A write gets one try in the main queue. If it met a lock, or its batch failed,
	// it goes on in the other, where it delays no new write.
	main, retries *queue
	reads         *queue // nil where each read goes alone

	spare sync.Pool // of *Write
}

// Codec returns the codec for the secrets, the current one first; nil for none.
func Codec(secrets []string) (*keystore.Codec, error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	return keystore.NewCodec(secrets[0], secrets[1:]...)
}

// Open checks the schema's version and the secrets, and starts the store. Only an
// application may introduce a secret; anyone else must seal with one that it has.
func Open(ctx context.Context, db Database, dialect Dialect, codec *keystore.Codec, application bool) (*Store, error) {
	var version int
	if _, err := One(ctx, db, "SELECT coalesce(max(version), 0) FROM saferetry_schema", nil, &version); err != nil {
		return nil, fmt.Errorf("read the schema's version: %w", err)
	}
	if version > SchemaVersion {
		return nil, fmt.Errorf("the schema has version %d, not %d: %w", version, SchemaVersion, keystore.ErrNewerFormat)
	} else if version < SchemaVersion {
		return nil, errors.New("saferetry_schema holds no version: the schema was only partly applied")
	}
	s := &Store{db: db, dialect: dialect, codec: codec}
	var err error
	if s.identity, err = identityOf(ctx, db); err != nil {
		return nil, err
	}
	if codec != nil {
		check := s.checkSecrets
		if application {
			check = s.enterSecret
		}
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	s.main = newQueue(dialect.Writes, func(ctx context.Context, batch *Batch) { s.commit(ctx, batch, postpone) })
	s.retries = newQueue(Pace{Lanes: 1}, s.isolate)
	if pace := dialect.Reads; pace.Lanes > 0 {
		pace.reads = true
		s.reads = newQueue(pace, s.readAll)
	}
	return s, nil
}

func identityOf(ctx context.Context, q Querier) (identity string, err error) {
	if _, err := One(ctx, q, "SELECT store FROM saferetry_schema ORDER BY version LIMIT 1", nil, &identity); err != nil {
		return "", fmt.Errorf("read the store's identity: %w", err)
	}
	return identity, nil
}

// Identity implements [keystore.Identified].
func (s *Store) Identity() string { return s.identity }

// Close waits for the writes that were accepted, and refuses later ones.
func (s *Store) Close() error {
	s.main.close()
	s.retries.close()
	if s.reads != nil {
		s.reads.close()
	}
	return nil
}

// Save implements [keystore.Store]. Concurrent calls share one commit.
func (s *Store) Save(ctx context.Context, r keystore.Record) error {
	w, err := s.seal(&r)
	if err != nil {
		return err
	}
	defer s.recycle(w)
	return s.write(ctx, w)
}

// Delete implements [keystore.Catalog].
func (s *Store) Delete(ctx context.Context, of keystore.Summary) error {
	if !isID(of.ID) {
		return keystore.ErrConflict
	}
	return s.write(ctx, &Write{Kind: Delete, Summary: keystore.Summary{ID: of.ID, Version: of.Version, Created: of.Created}})
}

// write repeats w only while it is certain that w changed nothing, so an
// ErrConflict is never w's own earlier success.
func (s *Store) write(ctx context.Context, w *Write) error {
	start, held := time.Now(), 0
	for q, pause := s.main, firstPause; ; q, pause = s.retries, min(2*pause, maxPause) {
		err := keystore.ErrUncommitted
		if !s.db.Held(w.ID) {
			err = q.do(ctx, w)
		}
		switch {
		case errors.Is(err, keystore.ErrUncommitted):
			if held++; held == heldTries {
				return keystore.ErrUncommitted
			}
		case !errors.Is(err, ErrBusy), time.Since(start) > busyLimit:
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commit sets the outcome of each write. A batch of several that was rolled back
// goes to rolledBack instead, since the error may belong to only one of them.
func (s *Store) commit(ctx context.Context, batch *Batch, rolledBack func([]*Write)) {
	err := s.db.Commit(ctx, batch)
	if err == nil {
		return
	}
	if _, certain := errors.AsType[RolledBack](err); certain && len(batch.writes) > 1 {
		rolledBack(batch.writes)
		return
	}
	for _, w := range batch.writes {
		w.Err = fmt.Errorf("keystore: write operation %q: %w", w.ID, err)
	}
}

func postpone(writes []*Write) {
	for _, w := range writes {
		w.Err = ErrBusy
	}
}

// isolate commits a batch, and halves it until the writes that fail stand alone.
func (s *Store) isolate(ctx context.Context, batch *Batch) {
	s.commit(ctx, batch, func(writes []*Write) {
		for _, w := range writes {
			w.Err = nil
		}
		s.isolate(ctx, &Batch{writes: writes[:len(writes)/2]})
		s.isolate(ctx, &Batch{writes: writes[len(writes)/2:]})
	})
}
