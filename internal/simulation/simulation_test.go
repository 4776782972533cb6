// The transport's jitter comes from math/rand, which a history seeds.
//go:debug randseednop=0

package simulation

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var (
	histories = flag.Uint64("histories", defaultHistories, "how many histories to run")
	first     = flag.Uint64("first", 1, "the seed of the first history; the others count up from it")
	tallyFile = flag.String("tally", "", "write the totals to this file; set for the workers of a long run")
)

// batch is the most that one process runs. A process has only one source of jitter,
// so histories run in turn, and a longer run is spread over processes.
const batch = 5000

func TestSimulation(t *testing.T) {
	reached, began := tally{}, time.Now()
	if *histories > batch {
		runInWorkers(t, reached)
	} else {
		useOneCore(t)
		for n := range *histories {
			w := simulate(t, *first+n, reached)
			if w.violation != "" {
				t.Fatalf("%s\nhistory %d of this run, seed %d, broke %s\nreplay: go test ./internal/simulation -v -histories 1 -first %[3]d",
					w, n+1, w.seed, w.violation)
			}
			if *histories == 1 && *tallyFile == "" {
				t.Log(w)
				return
			}
		}
	}
	if *tallyFile != "" {
		data, err := json.Marshal(reached)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*tallyFile, data, 0o600))
		return
	}
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%10d  %s", reached[name], name)
	}
	t.Logf("%d histories from seed %d in %v, with no violation", *histories, *first, time.Since(began).Round(time.Millisecond))
	if *histories >= defaultHistories {
		for _, name := range mustReach() {
			assert.Positive(t, reached[name], "no history reached %q", name)
		}
	}
}

// TestReplay allows for the few histories in which goroutines wake at the same instant.
func TestReplay(t *testing.T) {
	const seeds = 100
	useOneCore(t)
	same := 0
	for seed := range uint64(seeds) {
		once, again := simulate(t, seed, tally{}), simulate(t, seed, tally{})
		if once.String() == again.String() {
			same++
		}
	}
	t.Logf("%d of %d histories repeated line for line", same, seeds)
	assert.GreaterOrEqual(t, same, seeds*9/10)
}

// useOneCore makes a history faster, since it only ever hands over from one goroutine
// to the next, and more repeatable.
func useOneCore(t *testing.T) {
	cores, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(1000)
	t.Cleanup(func() { runtime.GOMAXPROCS(cores); debug.SetGCPercent(percent) })
}

func simulate(t *testing.T, seed uint64, reached tally) (w *world) {
	defer func() {
		if p := recover(); p != nil { // synctest has found a deadlock or a leaked goroutine
			w.locked(func() { w.violation = fmt.Sprint("no goroutine is left behind: ", p) })
		}
	}()
	rand.Seed(int64(seed)) //nolint:staticcheck // the backoff library uses the global source
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, reached)
		w.run()
	})
	return w
}

// runInWorkers gives batches to copies of this test binary, one for each core.
func runInWorkers(t *testing.T, reached tally) {
	self, err := os.Executable()
	require.NoError(t, err)
	dir, began := t.TempDir(), time.Now()
	workers, ctx := errgroup.WithContext(t.Context())
	workers.SetLimit(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	var done uint64
	for offset := uint64(0); offset < *histories && ctx.Err() == nil; offset += batch {
		workers.Go(func() error {
			count := min(batch, *histories-offset)
			part, err := runWorker(ctx, self, dir, *first+offset, count)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for name, n := range part {
				reached[name] += n
			}
			done += count
			t.Logf("%d of %d histories after %v", done, *histories, time.Since(began).Round(time.Second))
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		t.Fatal(err)
	}
}

func runWorker(ctx context.Context, self, dir string, from, count uint64) (part tally, err error) {
	seed := strconv.FormatUint(from, 10)
	file := filepath.Join(dir, seed)
	worker := exec.CommandContext(ctx, self, "-test.run=^TestSimulation$", "-first", seed, "-histories", strconv.FormatUint(count, 10), "-tally", file)
	if output, err := worker.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("-first %d -histories %d: %w\n%s", from, count, err, output)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &part)
	return part, err
}

// mustReach lists what a run has to meet, so that it cannot pass by testing nothing.
func mustReach() []string {
	names := []string{
		"vellus", "xfin", "pegavez", string(byID), string(byIDAndKey), string(byKey), string(anonymous),
		"prepared", "pending", "succeeded", "succeeded resolved",
		"failed rejected", "failed refused", "failed unavailable", "failed never sent", "failed resolved",
		"unknown mismatch", "unknown cannot tell", "unknown key expired", "unknown credential changed",
		"call told succeeded", "call told failed", "call told pending", "call told unknown", "call told mismatch",
		"resume told succeeded", "resume told failed", "resume told pending", "resume told unknown",
		"handler told succeeded", "handler told failed", "handler told unknown",
		"reconciled as succeeded", "reconciled as failed", "resolve too soon", "commit", "rollback",
		"success purged", "failure purged", "clock jump", "token rotation", "short deadline", "cancellation",
		"effect after its sender gave up", "lease taken over",
	}
	for _, f := range slices.Concat(writeFaults, readFaults, networkFaults, serverFaults) {
		names = append(names, string(f))
	}
	for _, f := range callbackFaults {
		names = append(names, "handler: "+string(f), "reconciler: "+string(f))
	}
	for _, place := range places {
		names = append(names, "crash "+place, "stall "+place)
	}
	return names
}
