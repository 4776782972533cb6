package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry/internal/pgtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// Each round checks its own operations against the server and the database, so a
// run that ends without an error shows that its contenders work.
func TestEverySectionRuns(t *testing.T) {
	for section, tt := range map[string]struct {
		rows string
		want []string
	}{
		"peers":  {"64 callers", []string{"dbos/", "river/", "pgx/", "sql/", "retryablehttp/", "failsafe/", "saferetry/postgres", "saferetry/sqlite", "saferetry/memory"}},
		"outage": {"", []string{"503: saferetry", "refused: go-retryablehttp", "circuit breaker"}},
		"rest":   {`^\w+\.|A read|replay on SQLite|Prepare|256 B, Memory|Base, 1 caller|records, SQLite|command`, []string{"Payouts.Create", "Prepare on PostgreSQL", "Purge erases", "saferetry status"}},
		"scale":  {"", []string{"random IDs", idlePoll, "Recover drains", "copies"}},
	} {
		t.Run(section, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			err := run(t.Context(), []string{
				"-sections", section, "-rows", tt.rows, "-rounds", "1", "-length", "10ms", "-outage", "100ms", "-records", "400", "-pool", "4", "-quiet",
			}, &out)
			if errors.Is(err, pgtest.ErrNotInstalled) {
				t.Skip(err)
			}
			require.NoError(t, err)
			for _, want := range tt.want {
				assert.Contains(t, out.String(), want)
			}
			assert.NotContains(t, out.String(), "| – |")
		})
	}
}

func TestProfileOfOneContender(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, run(t.Context(), []string{
		"-sections", "peers", "-only", "saferetry/memory/1$", "-rounds", "1", "-length", "10ms", "-profile", dir, "-quiet",
	}, new(strings.Builder)))
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, "saferetry_memory_1.cpu"), filepath.Join(dir, "saferetry_memory_1.heap")}, files)
}

func TestAStrayRequestFailsTheRound(t *testing.T) {
	b := &bench{options: options{quiet: true}}
	require.NoError(t, b.open())
	defer b.close()
	b.server.requests.Add(1)
	_, err := b.round(t.Context(), trial{Task: "bare", Callers: 1}, 0)
	assert.ErrorContains(t, err, "the server got")
}

func TestRatiosAndVerdicts(t *testing.T) {
	ratio := sample{30, 10, 8000}.over(sample{10, 20, 2})
	assert.Equal(t, "3 (0.50–4,000)", ratio.String())
	assert.Equal(t, "at most 3: met", atMost(ratio, 3))
	assert.Equal(t, "under 3 ms: **not met**", under(ratio, 3, "ms"))
	assert.Equal(t, "2.50 (1–4)", sample{4, 1}.String())
}
