package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// TestMain lets the test binary stand in for the program when it is started as a worker.
func TestMain(m *testing.M) {
	if isWorker() {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestCheckout(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out), out.String())
	t.Log("\n" + out.String())
	for _, line := range []string{
		`killed with SIGKILL during order-19\.`,
		`order-16 +Vellus +card declined +\d+ +failed +0`,
		`order-19 +Vellus +paid, then our worker was killed +\d+ +succeeded +1`,
		`order-31 +Vellus +Vellus crashed and cannot tell +\d+ +unknown +1`,
		`34 succeeded, 1 failed, 1 unknown`,
		`35 effects, 0 duplicates, 0 false outcomes`,
	} {
		assert.Regexp(t, line, out.String())
	}
}

func TestAuditFindsWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		told    saferetry.Outcome
		effects int
		want    string
	}{
		{saferetry.OutcomeSucceeded, 2, "1 duplicates, 0 false"},
		{saferetry.OutcomeUnknown, 3, "2 duplicates, 0 false"},
		{saferetry.OutcomeSucceeded, 0, "0 duplicates, 1 false"},
		{saferetry.OutcomeFailed, 1, "0 duplicates, 1 false"},
	} {
		var out strings.Builder
		err := audit(&out, []receipt{{Order: order{1, vellus}, Outcome: c.told}}, nil, map[string]int{"order-01": c.effects})
		assert.Error(t, err)
		assert.Contains(t, out.String(), c.want)
		assert.Contains(t, out.String(), "order-01")
	}
}

func TestKilledAfterCommit(t *testing.T) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			s, err := newStage()
			require.NoError(t, err)
			defer s.close()
			fake, orders := s.fakes[provider], []order{{1, provider}, {2, provider}}
			s.inject(map[string]mishap{"order-02": {faults: []sandbox.Fault{s.killWorker()}}})

			receipts, err := s.runWorker(t.Context(), orders)
			require.ErrorContains(t, err, "signal: killed")
			require.Len(t, receipts, 1)
			require.Len(t, fake.Ledger(), 2, "the provider committed before the kill")
			require.FileExists(t, s.job.StorePath+"-wal")
			assertSealed(t, s, fake.Ledger())
			before := len(fake.Requests())

			receipts, err = s.runWorker(t.Context(), orders)
			require.NoError(t, err)
			require.Len(t, receipts, 2)
			assert.Equal(t, saferetry.OutcomeSucceeded, receipts[0].Outcome)
			assert.Equal(t, saferetry.OutcomeSucceeded, receipts[1].Outcome)
			assert.Equal(t, map[string]int{"order-01": 1, "order-02": 1}, s.effects())
			require.Greater(t, len(fake.Requests()), before)
			for _, resent := range fake.Requests()[before:] {
				assert.Equal(t, fake.Ledger()[1].Key, resent.Key)
				assert.Equal(t, fake.Ledger()[1].Body, resent.Body)
			}
			assertSealed(t, s, fake.Ledger())
		})
	}
}

// assertSealed searches every file of the store for the credential, the secret, and
// the texts of each request and answer.
func assertSealed(t *testing.T, s *stage, ledger []sandbox.Effect) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(s.dir, "*"))
	require.NoError(t, err)
	var disk []byte
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		disk = append(disk, content...)
	}
	private := []string{s.job.Token, s.job.Secret}
	for _, e := range ledger {
		require.True(t, bytes.Contains(disk, []byte(e.Key)), "keys are readable, so the search must find them")
		private = append(private, e.ResourceID, e.Path)
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(e.Body, &members))
		for name, value := range members {
			private = append(private, `"`+name+`":`)
			if text := e.Field(name); name != "order" && len(value) >= 10 { // the order is also the readable ID
				private = append(private, text)
			}
		}
	}
	for _, text := range private {
		assert.False(t, bytes.Contains(disk, []byte(text)), "%q is on disk in clear", text)
	}
}
