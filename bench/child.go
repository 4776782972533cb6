package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/saferetry/saferetry/keystore"
)

// jobVariable makes this program a child, and holds its job as JSON.
const jobVariable = "SAFERETRY_BENCH_JOB"

type job struct {
	Trial         trial
	URL           string
	Length        time.Duration
	Pool, Ballast int
	ProfileDir    string
	Command       string
}

// child is a process that runs one round of one trial. Its exit ends whatever the
// contender started.
type child struct {
	job
	trial
	base     http.RoundTripper
	body     []byte
	catalog  keystore.Catalog // opened on first use
	idPrefix string
	ids      atomic.Int64
	expected int64 // requests that the parent's server should have got
}

// tasks are the measurements that are not a steady rate of calls.
var tasks = map[string]func(*child, context.Context) (figures, error){
	"outage":  (*child).outage,
	"fill":    (*child).fill,
	"abandon": (*child).abandon,
	"drain":   (*child).drain,
	"list":    (*child).list,
	"purge":   (*child).purge,
	"look":    (*child).look,
	"command": (*child).command,
	"copies":  (*child).copies,
}

func work(ctx context.Context, spec string) (err error) {
	c := &child{idPrefix: "order-" + rand.Text()[:6] + "-"}
	if err := json.Unmarshal([]byte(spec), &c.job); err != nil {
		return err
	}
	c.trial = c.Trial
	c.body = jsonOfSize(cmp.Or(c.Body, 400))
	c.base = &http.Transport{MaxIdleConnsPerHost: 2048}
	var f figures
	for name := range strings.SplitSeq(c.Task, "+") {
		if task, ok := tasks[name]; ok {
			f, err = task(c, ctx)
		} else {
			f, err = c.steady(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	if store, ok := c.catalog.(interface{ Close() error }); ok {
		if err := store.Close(); err != nil {
			return err
		}
	}
	f[requests] = float64(c.expected)
	return json.NewEncoder(os.Stdout).Encode(f)
}

// jsonOfSize is filled with random text, so that PostgreSQL compresses nobody's copy away.
func jsonOfSize(size int) []byte {
	body := []byte(`{"amount":1590,"note":"`)
	for len(body) < size {
		body = append(body, rand.Text()...)
	}
	return append(body[:size-2], `"}`...)
}

func (c *child) nextID() string {
	if c.Variant == randomIDs {
		return uuid.NewString()
	}
	return c.idPrefix + strconv.FormatInt(c.ids.Add(1), 10)
}

// timed runs the measured part of a task, under the profiler if that was asked for.
func (c *child) timed(do func() error) (elapsed time.Duration, err error) {
	if c.ProfileDir != "" {
		name := filepath.Join(c.ProfileDir, strings.ReplaceAll(c.String(), "/", "_"))
		cpu, cpuErr := os.Create(name + ".cpu")
		heap, heapErr := os.Create(name + ".heap")
		if err := errors.Join(cpuErr, heapErr); err != nil {
			return 0, err
		}
		if err := pprof.StartCPUProfile(cpu); err != nil {
			return 0, fmt.Errorf("start the profile: %w", err)
		}
		defer func() {
			pprof.StopCPUProfile()
			runtime.GC()
			err = errors.Join(err, pprof.WriteHeapProfile(heap), cpu.Close(), heap.Close())
		}()
	}
	start := time.Now()
	err = do()
	return time.Since(start), err
}
