package sqlite

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore/internal/sqltest"
)

// The writer's own checkpoint is far off here, so the file grows only through the other one.
func TestLogIsCopiedBesideTheWriter(t *testing.T) {
	const callers, each = 8, 100
	path := filepath.Join(t.TempDir(), "keys.db")
	store, err := Open(t.Context(), path, sqltest.Secret)
	require.NoError(t, err)
	defer store.Close()
	store.db.checkpointer.pages = 50

	var writers sync.WaitGroup
	for caller := range callers {
		writers.Go(func() {
			for i := range each {
				assert.NoError(t, store.Save(t.Context(), sqltest.Order(caller*each+i)))
			}
		})
	}
	writers.Wait()
	store.db.checkpointer.done.Wait()

	file, err := os.Stat(path)
	require.NoError(t, err)
	assert.Greater(t, file.Size(), int64(callers*each*100), "the records are in the file")
	for i := range callers * each {
		_, err := store.Load(t.Context(), sqltest.Order(i).ID)
		require.NoError(t, err)
	}
	var verdict string
	require.NoError(t, store.db.pool.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	assert.Equal(t, "ok", verdict)
}
