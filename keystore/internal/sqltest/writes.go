package sqltest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

func commitAndRollback(t *testing.T, site Site) {
	store, r := site.MustOpen(t, Secret), Order(1)
	tx := site.Begin(t)
	require.NoError(t, site.InTx(store, tx).Save(t.Context(), r))
	Holds(t, site.InTx(store, tx), r)
	lacks(t, store, r.ID)
	require.NoError(t, tx.Rollback())
	lacks(t, store, r.ID)

	tx = site.Begin(t)
	require.NoError(t, site.InTx(store, tx).Save(t.Context(), r))
	r.Version, r.Due = 2, time.Time{}
	require.NoError(t, site.InTx(store, tx).Save(t.Context(), r))
	require.NoError(t, tx.Commit())
	Holds(t, store, r)
	summary, err := store.Summary(t.Context(), r.ID)
	require.NoError(t, err)
	require.Equal(t, r.Summary(), summary)

	err = site.InTx(store, tx).Save(t.Context(), Order(2))
	require.Error(t, err, "the transaction has ended")
	require.NotErrorIs(t, err, keystore.ErrConflict)
	r.Version++
	require.NoError(t, store.Save(t.Context(), r))
}

func conflictInTransaction(t *testing.T, site Site) {
	store, r := site.MustOpen(t, Secret), Order(1)
	require.NoError(t, store.Save(t.Context(), r))
	tx := site.Begin(t)
	joined := site.InTx(store, tx)
	for _, r.Version = range []int64{1, 3} {
		require.ErrorIs(t, joined.Save(t.Context(), r), keystore.ErrConflict)
	}
	require.NoError(t, joined.Save(t.Context(), Order(2)))
	require.NoError(t, tx.Commit())
	Holds(t, store, Order(1))
	Holds(t, store, Order(2))
}

func otherStore(t *testing.T, site, elsewhere Site) {
	store, other := site.MustOpen(t, Secret), elsewhere.MustOpen(t, Secret)
	require.Equal(t, store.Identity(), site.MustOpen(t, Secret).Identity())
	require.NotEqual(t, store.Identity(), other.Identity())

	tx := elsewhere.Begin(t)
	require.ErrorIs(t, site.InTx(store, tx).Save(t.Context(), Order(1)), keystore.ErrOtherStore)
	_, err := site.InTx(store, tx).Load(t.Context(), Order(1).ID)
	require.ErrorIs(t, err, keystore.ErrOtherStore)
	view := elsewhere.InTx(other, tx)
	require.NoError(t, view.Save(t.Context(), Order(2)))
	require.Equal(t, other.Identity(), view.(keystore.Identified).Identity())
	require.NoError(t, tx.Commit())
	lacks(t, store, Order(1).ID)
	lacks(t, other, Order(1).ID)
}

// callBeforeCommit would never end if Save waited for the transaction.
func callBeforeCommit(t *testing.T, site Site) {
	store := site.MustOpen(t, Secret)
	for i, commit := range []bool{true, false} {
		tx := site.Begin(t)
		require.NoError(t, site.InTx(store, tx).Save(t.Context(), Order(i)))
		require.ErrorIs(t, store.Save(t.Context(), Order(i)), keystore.ErrUncommitted)
		if commit {
			require.NoError(t, tx.Commit())
			require.ErrorIs(t, store.Save(t.Context(), Order(i)), keystore.ErrConflict)
		} else {
			require.NoError(t, tx.Rollback())
			require.NoError(t, store.Save(t.Context(), Order(i)))
		}
	}
}

func simultaneousStart(t *testing.T, site Site) {
	secrets := []string{Secret, NewSecret}
	errs := Together(8, func(i int) error {
		store, err := site.Open(secrets[i%2])
		if err != nil {
			return err
		}
		return errors.Join(store.Save(t.Context(), Order(i)), store.Close())
	})
	winner := 0
	if errs[0] != nil {
		winner = 1
	}
	for i, err := range errs {
		if i%2 == winner {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, keystore.ErrWrongSecret, "only one secret may become the store's")
		}
	}
}

func damage(t *testing.T, site Site) {
	store := site.MustOpen(t, Secret)
	for i, test := range []struct {
		change string
		args   []any
		want   error
	}{
		{"sealed = substr(sealed, 1, 40)", nil, keystore.ErrDamaged},
		{"sealed = (SELECT sealed FROM saferetry_operations WHERE id = 'healthy')", nil, keystore.ErrDamaged},
		{"version = 7", nil, keystore.ErrDamaged},
		{"sealed = $2", []any{[]byte("\x7ffrom the future")}, keystore.ErrNewerFormat},
	} {
		if i == 0 {
			require.NoError(t, store.Save(t.Context(), storetest.Sample("healthy")))
		}
		r := Order(i)
		require.NoError(t, store.Save(t.Context(), r))
		site.Exec(t, "UPDATE saferetry_operations SET "+test.change+" WHERE id = $1", append([]any{r.ID}, test.args...)...)
		_, err := store.Load(t.Context(), r.ID)
		require.ErrorIs(t, err, test.want, test.change)
		require.ErrorContains(t, err, r.ID)
		require.ErrorIs(t, store.Save(t.Context(), r), keystore.ErrConflict, "the ID stays taken")
	}
	Holds(t, store, storetest.Sample("healthy"))

	site.Exec(t, "INSERT INTO saferetry_schema (version) VALUES (2)")
	_, err := site.Open(Secret)
	require.ErrorIs(t, err, keystore.ErrNewerFormat)
}

func badInput(t *testing.T, site Site) {
	store := site.MustOpen(t, Secret)
	for _, id := range []string{"", "a\x00b", "\xff", strings.Repeat("x", 256)} {
		require.ErrorContains(t, store.Save(t.Context(), storetest.Sample(id)), "1 to 255 bytes of UTF-8")
		lacks(t, store, id)
	}
	r := Order(1)
	r.Key = "\xff"
	require.ErrorContains(t, store.Save(t.Context(), r), "must be UTF-8")
}

// BadRecord checks that one write that the database refuses fails alone. The
// caller has made the database refuse the ID "order-7".
func BadRecord(t *testing.T, store Store) {
	for i, err := range Together(40, func(i int) error { return store.Save(t.Context(), Order(i)) }) {
		if i == 7 {
			require.ErrorContains(t, err, "refused")
			require.NotErrorIs(t, err, keystore.ErrConflict)
			lacks(t, store, Order(i).ID)
		} else {
			require.NoError(t, err)
			Holds(t, store, Order(i))
		}
	}
}

// cancelledCallers reuse their buffers at once; the race detector would see a late read.
func cancelledCallers(t *testing.T, site Site) {
	store := site.MustOpen(t, Secret)
	errs := Together(100, func(i int) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if i%2 == 0 {
			time.AfterFunc(time.Duration(i)*10*time.Microsecond, cancel)
		}
		r := Order(i)
		defer clear(r.Request.Body)
		return store.Save(ctx, r)
	})
	for i, err := range errs {
		if i%2 == 0 && err != nil {
			require.ErrorIs(t, err, context.Canceled)
			if err = store.Save(t.Context(), Order(i)); errors.Is(err, keystore.ErrConflict) {
				err = nil
			}
		}
		require.NoError(t, err)
		Holds(t, store, Order(i))
	}
}

func closing(t *testing.T, site Site) {
	store, other := site.MustOpen(t, Secret), site.MustOpen(t, Secret)
	errs := Together(60, func(i int) error {
		if i == 30 {
			_ = store.Close() // the clean-up checks it
		}
		return store.Save(t.Context(), Order(i))
	})
	require.Error(t, errs[30])
	for i, err := range errs {
		if err == nil {
			Holds(t, other, Order(i))
		} else {
			require.ErrorContains(t, err, "the store is closed")
			lacks(t, other, Order(i).ID)
		}
	}
}
