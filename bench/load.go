package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// The names of figures.
const (
	rate        = "ops/s"
	requests    = "requests"
	cpuPerOp    = "µs CPU/op"
	bytesPerOp  = "B/op"
	allocsPerOp = "allocs/op"
	collections = "GCs"
)

// contender is one way to carry out operations.
type contender struct {
	call func(ctx context.Context, id string) error
	// stored counts the outcomes in the database. Nil if it keeps none.
	stored func(context.Context) (int64, error)
	// finished counts the operations whose outcome is stored, where call returns before that.
	finished *atomic.Int64
	local    bool // call sends nothing
}

var contenders = map[string]func(*child, context.Context) (contender, error){
	"saferetry":     (*child).saferetry,
	"dbos":          (*child).dbos,
	"river":         (*child).river,
	"pgx":           (*child).byHandOnPgx,
	"sql":           (*child).byHandOnSQLite,
	"retryablehttp": (*child).retryablehttp,
	"failsafe":      (*child).failsafe,
	"breaker":       (*child).failsafeWithBreaker,
	"bare":          (*child).bare,
	"bare-read":     (*child).bareRead,
	"read":          (*child).read,
	"replay":        (*child).replay,
	"prepared":      (*child).prepared,
	"typed":         (*child).typed,
	"order":         (*child).order,
}

// usage is the process's totals at one moment.
type usage struct {
	at     time.Time
	ops    int64
	cpu    time.Duration
	memory runtime.MemStats
}

func usageNow(ops *atomic.Int64) (u usage) {
	runtime.ReadMemStats(&u.memory)
	var r syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &r) // fails only for bad arguments
	u.at, u.ops, u.cpu = time.Now(), ops.Load(), time.Duration(r.Utime.Nano()+r.Stime.Nano())
	return u
}

func (u usage) since(start usage) figures {
	ops := float64(u.ops - start.ops)
	return figures{
		rate:        ops / u.at.Sub(start.at).Seconds(),
		cpuPerOp:    float64((u.cpu - start.cpu).Microseconds()) / ops,
		bytesPerOp:  float64(u.memory.TotalAlloc-start.memory.TotalAlloc) / ops,
		allocsPerOp: float64(u.memory.Mallocs-start.memory.Mallocs) / ops,
		collections: float64(u.memory.NumGC - start.memory.NumGC),
	}
}

// steady keeps the callers busy, and counts the operations that finish in a window
// after the warm-up, so that neither starting nor stopping is timed.
func (c *child) steady(ctx context.Context, name string) (figures, error) {
	// An application has a heap. Without one, a contender that keeps nothing would
	// collect every 4 MiB, and a store that grows would look fast by collecting less.
	ballast := make([]byte, c.Ballast<<20)
	defer runtime.KeepAlive(ballast)
	touchHeap(len(ballast))

	who, err := contenders[name](c, ctx)
	if err != nil {
		return nil, err
	}
	var before int64
	if who.stored != nil {
		if before, err = who.stored(ctx); err != nil {
			return nil, err
		}
	}
	var called atomic.Int64
	finished := who.finished
	if finished == nil {
		finished = &called
	}
	var stop atomic.Bool
	group, running := errgroup.WithContext(ctx)
	for range c.Callers {
		group.Go(func() error {
			// One context for all would make the callers queue for its lock.
			ctx, cancel := context.WithCancel(running)
			defer cancel()
			for !stop.Load() {
				if err := who.call(ctx, c.nextID()); err != nil {
					return err
				}
				called.Add(1)
			}
			return nil
		})
	}
	var start, end usage
	if err = await(running, c.Length/3, finished, int64(2*c.Callers)); err == nil {
		_, err = c.timed(func() error {
			start = usageNow(finished)
			defer func() { end = usageNow(finished) }()
			return await(running, c.Length, finished, start.ops+1)
		})
	}
	stop.Store(true)
	if failure := group.Wait(); failure != nil {
		return nil, failure
	} else if err != nil {
		return nil, err
	}
	if err := await(ctx, 0, finished, called.Load()); err != nil {
		return nil, err
	}
	if !who.local {
		c.expected += called.Load()
	}
	if who.stored != nil {
		err = checkStored(ctx, who, before+called.Load())
	}
	return end.since(start), err
}

// touchHeap faults in the pages that garbage will fill between collections. A
// long-running process has done so, and a short warm-up would not.
func touchHeap(size int) {
	room := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		room[i] = 1
	}
	runtime.KeepAlive(room)
	runtime.GC()
}

func checkStored(ctx context.Context, who contender, want int64) error {
	got, err := who.stored(ctx)
	if err == nil && got != want {
		return fmt.Errorf("the database holds %d outcomes, and should hold %d", got, want)
	}
	return err
}

// await returns once d has passed and the counter has reached n.
func await(ctx context.Context, d time.Duration, counter *atomic.Int64, n int64) error {
	seen, progressed := counter.Load(), time.Now().Add(d)
	for ; ; d = 5 * time.Millisecond {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(d):
		}
		switch count := counter.Load(); {
		case count >= n:
			return nil
		case count > seen:
			seen, progressed = count, time.Now()
		case time.Since(progressed) > time.Minute:
			return errors.New("no operation has finished for a minute")
		}
	}
}

// repeat makes n calls, each with a new ID, from that many goroutines.
func (c *child) repeat(ctx context.Context, n, callers int, call func(context.Context, string) error) error {
	var started atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range callers {
		group.Go(func() (err error) {
			for err == nil && started.Add(1) <= int64(n) {
				err = call(ctx, c.nextID())
			}
			return err
		})
	}
	return group.Wait()
}
