package sqltest

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/keystore/storetest"
)

// concurrentLoads checks reads that may share a query: each gets its own record, and a
// query that fails says nothing of what is absent.
func concurrentLoads(t *testing.T, site Site) {
	store := site.MustOpen(t, Secret)
	ids := []string{"plain", "NULL", `a","b`, `{x,y}`, `back\slash`, "it's", " space ", "pedido-ção"}
	for _, id := range ids {
		require.NoError(t, store.Save(t.Context(), storetest.Sample(id)))
	}
	const callers = 128
	require.NoError(t, errors.Join(Together(callers, func(i int) error {
		id := ids[i%len(ids)]
		if _, err := store.Load(t.Context(), id+"/absent"); !errors.Is(err, keystore.ErrNotFound) {
			return errors.Join(errors.New("an absent record was not reported so"), err)
		}
		got, err := store.Load(t.Context(), id)
		assert.Equal(t, storetest.Sample(id), got)
		return err
	})...))

	site.Exec(t, "ALTER TABLE saferetry_operations RENAME TO gone")
	for _, err := range Together(callers, func(i int) error {
		_, err := store.Load(t.Context(), ids[i%len(ids)])
		return err
	}) {
		require.Error(t, err)
		require.NotErrorIs(t, err, keystore.ErrNotFound)
	}
}
