package pgtest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCloseLeavesNothing(t *testing.T) {
	cluster, err := Start()
	check(t, err)
	var durable bool
	require.NoError(t, Pool(t, cluster.URL).QueryRow(t.Context(),
		"SELECT current_setting('fsync')::bool AND current_setting('synchronous_commit')::bool").Scan(&durable))
	require.True(t, durable)

	t.Setenv(Variable, cluster.URL)
	address, drop, err := Database(t.Context())
	require.NoError(t, err)
	require.NoError(t, execute(t.Context(), address, "CREATE TABLE orders ()"))
	require.NoError(t, drop())
	require.ErrorContains(t, execute(t.Context(), address, "SELECT 1"), "does not exist")

	require.NoError(t, cluster.Close())
	require.NoDirExists(t, cluster.home.dir)
	require.Error(t, execute(t.Context(), cluster.URL, "SELECT 1"))
}

func TestVariableMustBeURL(t *testing.T) {
	t.Setenv(Variable, "dbname=shop")
	_, _, err := Database(t.Context())
	require.ErrorContains(t, err, "must be a URL")
}
