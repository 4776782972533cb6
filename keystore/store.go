// Package keystore defines where saferetry keeps operations: the [Record], the
// two-method [Store] that holds records, the [Codec] that seals them, and
// listing and purging on top of a [Catalog].
//
// A store knows no provider and no retry rule. It has one duty: a durable
// compare-and-swap. The sqlite and postgres packages are ready-made stores, and
// storetest checks one of your own.
package keystore

import (
	"context"
	"errors"
)

// Store holds one record per operation ID. It is safe for concurrent use.
type Store interface {
	// Load returns the latest saved record, or ErrNotFound. A record that exists
	// but cannot be read is never reported as ErrNotFound.
	Load(ctx context.Context, id string) (Record, error)

	// Save stores r durably before it returns nil, and only if the stored Version
	// is r.Version-1; an absent record has version 0. Otherwise it changes nothing
	// and returns ErrConflict. After any other error, r may or may not be stored.
	//
	// Save neither changes r's slices and maps nor keeps them after it returns.
	Save(ctx context.Context, r Record) error
}

// Identified is a store that can be told from others, so that Prepare can refuse one
// that is not its transport's. The memory and SQL stores, and their transactions, are.
type Identified interface {
	// Identity is the same for every handle on the same records, and for a copy of them.
	Identity() string
}

var (
	// ErrNotFound means that the store certainly has no record under the ID.
	ErrNotFound = errors.New("keystore: no such operation")

	// ErrConflict means that the stored record is not the one that a write follows.
	ErrConflict = errors.New("keystore: the operation was changed by someone else")

	// ErrUncommitted means that an open transaction holds the record, or its table. Nothing was written.
	ErrUncommitted = errors.New("keystore: an open transaction holds the operation, or its whole table: commit first, then make the call")

	// ErrOtherStore means that a transaction leads to another store than the one meant,
	// where the operation would get a second key. Nothing was written.
	ErrOtherStore = errors.New("keystore: the transaction belongs to another store: keep one store, in the same database and schema as the orders")

	// ErrWrongSecret means that data was sealed with a secret that was not supplied.
	ErrWrongSecret = errors.New("keystore: sealed with another secret: pass that one too, as an older secret")

	// ErrDamaged means that a stored record fails its integrity check.
	ErrDamaged = errors.New("keystore: the stored record is damaged: restore it from a backup")

	// ErrNewerFormat means that a later release wrote the data.
	ErrNewerFormat = errors.New("keystore: written by a newer release of saferetry: upgrade this program")
)
