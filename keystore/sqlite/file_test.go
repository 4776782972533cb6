package sqlite_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/keystore/internal/sqltest"
	"github.com/saferetry/saferetry/keystore/sqlite"
)

func TestFilesArePrivateAndSealed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these names and permissions are Unix's")
	}
	for _, name := range []string{"keys.db", "a b#c?mode=memory&d=%41%.db", "file:keys", "chaves-ção", "\xff\n", "-", "./:memory:"} {
		t.Chdir(t.TempDir())
		store, err := sqlite.Open(t.Context(), name, sqltest.Secret)
		require.NoError(t, err, name)
		require.NoError(t, store.Save(t.Context(), sqltest.Order(1)))

		entries, err := os.ReadDir(".")
		require.NoError(t, err)
		require.Len(t, entries, 3)
		for _, suffix := range []string{"", "-wal", "-shm"} {
			info, err := os.Stat(name + suffix)
			require.NoError(t, err)
			require.Equal(t, os.FileMode(0o600), info.Mode().Perm(), name+suffix)
		}
		require.NoError(t, store.Close())

		data, err := os.ReadFile(name)
		require.NoError(t, err)
		require.Contains(t, string(data), "order-1")
		for _, private := range []string{"4111111111111111", "api.example.test", sqltest.Secret} {
			require.NotContains(t, string(data), private)
		}
	}
}

func TestUnusablePaths(t *testing.T) {
	dir := t.TempDir()
	text := filepath.Join(dir, "notes.txt")
	const notes = "These are somebody's notes, and they are long enough to be taken for a header."
	require.NoError(t, os.WriteFile(text, []byte(notes), 0o600))
	for path, why := range map[string]string{
		"": "not a file name", ":memory:": "not a file name", dir: "not a regular file", text: "not a database",
		filepath.Join(dir, "missing", "keys.db"): "missing",
	} {
		_, err := sqlite.Open(t.Context(), path, sqltest.Secret)
		require.ErrorContains(t, err, why)
		_, err = sqlite.OpenExisting(t.Context(), path)
		require.ErrorContains(t, err, why)
	}
	_, err := sqlite.OpenExisting(t.Context(), filepath.Join(dir, "kyes.db"), sqltest.Secret)
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = sqlite.Open(t.Context(), filepath.Join(dir, "keys.db"), "short")
	require.ErrorContains(t, err, "too short")

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1, "nothing was created")
	data, err := os.ReadFile(text)
	require.NoError(t, err)
	require.Equal(t, notes, string(data))
}
