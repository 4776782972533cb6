package sqltest

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
)

func (s Site) refuses(t *testing.T, why string, secrets ...string) {
	t.Helper()
	_, err := s.Open(secrets...)
	require.ErrorIs(t, err, keystore.ErrWrongSecret)
	require.ErrorContains(t, err, why)
	for _, secret := range secrets {
		require.NotContains(t, err.Error(), secret)
	}
}

func wrongSecret(t *testing.T, site Site) {
	for _, short := range []string{"", "hunter2"} {
		_, err := site.Open(short)
		require.ErrorContains(t, err, "too short")
	}
	site.MustOpen(t, Secret)
	site.refuses(t, "not the store's secret", NewSecret)

	// Neither a refused secret, nor one that sealed nothing, locks the right one out.
	site.MustOpen(t, NewSecret, Secret)
	site.MustOpen(t, Secret+"\n")
}

func rotation(t *testing.T, site Site) {
	const records = 600 // more than one batch of Reseal
	ctx := t.Context()
	before := site.MustOpen(t, Secret)
	require.NoError(t, errors.Join(Together(records, func(i int) error { return before.Save(ctx, Order(i)) })...))

	step1 := site.MustOpen(t, Secret, NewSecret)
	site.MustOpen(t, Secret) // a process that restarts before its turn
	step2 := site.MustOpen(t, NewSecret, Secret)
	require.NoError(t, step2.Save(ctx, Order(records)))
	Holds(t, step1, Order(records))
	Holds(t, step2, Order(0))
	site.MustOpen(t, Secret, NewSecret)
	site.refuses(t, "only after a reseal", Secret)
	site.refuses(t, "only after a reseal", NewSecret)

	var reports []keystore.ResealResult
	result, err := step2.Reseal(ctx, func(r keystore.ResealResult) { reports = append(reports, r) })
	require.NoError(t, err)
	require.Equal(t, keystore.ResealResult{Examined: records + 1, Resealed: records}, result)
	require.Len(t, reports, 2)
	require.Equal(t, result, reports[1])

	// A process that missed step 2 writes after the reseal.
	require.NoError(t, step1.Save(ctx, Order(records+1)))
	site.refuses(t, Order(records+1).ID, NewSecret)
	result, err = step2.Reseal(ctx, nil)
	require.NoError(t, err)
	require.Equal(t, keystore.ResealResult{Examined: records + 2, Resealed: 1}, result)

	after := site.MustOpen(t, NewSecret)
	for i := 0; i < records+2; i += 40 {
		Holds(t, after, Order(i))
	}
	site.refuses(t, "not the store's secret", Secret)
}

// resealBesideWriters checks that Reseal neither undoes a write nor makes one conflict.
func resealBesideWriters(t *testing.T, site Site) {
	const writers, versions = 8, 25
	app, operator := site.MustOpen(t, Secret, NewSecret), site.MustOpen(t, NewSecret, Secret)
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		for last := false; ; {
			if _, err := operator.Reseal(t.Context(), nil); err != nil || last {
				stopped <- err
				return
			}
			select {
			case <-stop:
				last = true
			default:
			}
		}
	}()
	errs := Together(writers, func(i int) (err error) {
		for r := Order(i); r.Version <= versions && err == nil; r.Version++ {
			err = app.Save(t.Context(), r)
		}
		return err
	})
	close(stop)
	require.NoError(t, errors.Join(append(errs, <-stopped)...))
	after := site.MustOpen(t, NewSecret)
	for i := range writers {
		want := Order(i)
		want.Version = versions
		Holds(t, after, want)
	}
}

// lostSecret follows the steps in docs/stores.md.
func lostSecret(t *testing.T, site Site) {
	ctx := t.Context()
	require.NoError(t, site.MustOpen(t, Secret).Save(ctx, Order(1)))
	site.Exec(t, "DELETE FROM saferetry_secrets")
	site.Exec(t, "UPDATE saferetry_operations SET owner = 'lost:' || owner WHERE due IS NOT NULL")

	store := site.MustOpen(t, NewSecret)
	_, err := store.Load(ctx, Order(1).ID)
	require.ErrorIs(t, err, keystore.ErrWrongSecret)
	require.ErrorIs(t, store.Save(ctx, Order(1)), keystore.ErrConflict, "the ID stays taken")
	require.NoError(t, store.Save(ctx, Order(2)))
	result, err := store.Reseal(ctx, nil)
	require.NoError(t, err)
	require.Equal(t, keystore.ResealResult{Examined: 2, Unreadable: 1}, result)

	Holds(t, site.MustOpen(t, NewSecret, Secret), Order(1)) // it turns up again
	site.Exec(t, "UPDATE saferetry_operations SET owner = substr(owner, 6) WHERE owner LIKE 'lost:%'")
	due, err := store.Due(ctx, Order(1).Owner, Order(1).Due, keystore.Cursor{}, 1)
	require.NoError(t, err)
	require.Len(t, due, 1)
	require.Equal(t, Order(1).ID, due[0].ID)
}

func withoutSecret(t *testing.T, site Site) {
	ctx, r := t.Context(), Order(1)
	_, err := site.Open()
	require.ErrorContains(t, err, "saferetry", "there is no store yet")
	_, err = site.DB.Exec("SELECT 1 FROM saferetry_operations")
	require.Error(t, err, "no table was created")
	require.NoError(t, site.MustOpen(t, Secret).Save(ctx, r))

	store := site.MustOpen(t)
	page, err := store.Page(ctx, keystore.Filter{}, keystore.Cursor{}, 10)
	require.NoError(t, err)
	require.Equal(t, []keystore.Summary{r.Summary()}, page)
	tallies, err := store.Count(ctx)
	require.NoError(t, err)
	require.Equal(t, []keystore.Tally{{Provider: r.Provider, State: r.State, Count: 1, Oldest: r.Created}}, tallies)
	_, err = store.Summary(ctx, "other")
	require.ErrorIs(t, err, keystore.ErrNotFound)

	_, err = store.Load(ctx, r.ID)
	require.ErrorContains(t, err, "without its secret")
	require.ErrorContains(t, store.Save(ctx, Order(2)), "without its secret")
	_, err = store.Reseal(ctx, nil)
	require.ErrorContains(t, err, "without its secret")
}
