package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
)

const (
	fillers = 256

	peakMemory   = "MB at the peak"
	heapGrowth   = "MB more heap"
	memoryGrowth = "MB more resident"
	bodyCopies   = "copies"
)

// fill settles c.Records real operations, and compares memory after the first tenth
// of them with memory after the last.
func (c *child) fill(ctx context.Context) (figures, error) {
	who, err := c.saferetry(ctx)
	if err != nil {
		return nil, err
	}
	var heap, resident [2]float64
	elapsed, err := c.timed(func() error {
		for i, n := range []int{c.Records / 10, c.Records - c.Records/10} {
			if err := c.repeat(ctx, n, fillers, who.call); err != nil {
				return err
			}
			heap[i] = liveHeap() / 1e6
			if resident[i], err = procMegabytes("/proc/self/status", "VmHWM"); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.expected += int64(c.Records)
	return figures{
		rate: float64(c.Records) / elapsed.Seconds(), peakMemory: resident[1],
		heapGrowth: heap[1] - heap[0], memoryGrowth: resident[1] - resident[0],
	}, checkStored(ctx, who, int64(c.Records))
}

var errCrash = errors.New("the process died here")

// crashing is a store whose caller gets no further than its first write.
type crashing struct{ keystore.Store }

func (crashing) Load(context.Context, string) (keystore.Record, error) {
	return keystore.Record{}, errCrash
}

func (s crashing) Save(ctx context.Context, r keystore.Record) error {
	if r.Version > 1 {
		return errCrash
	}
	return errors.Join(errCrash, s.Store.Save(context.WithoutCancel(ctx), r))
}

// abandon leaves c.Records operations Pending, as a crash would, and outwaits their leases.
func (c *child) abandon(ctx context.Context) (figures, error) {
	config, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	config.Store, config.Retry.AttemptTimeout = crashing{c.catalog}, 100*time.Millisecond
	t, err := saferetry.NewTransport(profile, config)
	if err != nil {
		return nil, err
	}
	call := c.through(t).call
	err = c.repeat(ctx, c.Records, fillers, func(ctx context.Context, id string) error {
		if err := call(ctx, id); !errors.Is(err, saferetry.ErrPending) {
			return errors.Join(errors.New("a crashed call should be pending"), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	time.Sleep(500 * time.Millisecond)
	return figures{}, checkStored(ctx, contender{stored: c.count(keystore.Pending)}, int64(c.Records))
}

// drain runs Recover, with default settings, until its handler has heard of every record.
func (c *child) drain(ctx context.Context) (figures, error) {
	t, err := c.transport(ctx)
	if err != nil {
		return nil, err
	}
	var heard atomic.Int64
	running, stop := context.WithCancel(ctx)
	defer stop()
	elapsed, err := c.timed(func() error {
		group, running := errgroup.WithContext(running)
		group.Go(func() error {
			return t.Recover(running, func(context.Context, keystore.Record) error { heard.Add(1); return nil })
		})
		err := await(running, 0, &heard, int64(c.Records))
		stop()
		return errors.Join(err, group.Wait())
	})
	if err != nil {
		return nil, err
	}
	c.expected += int64(c.Records)
	peak, err := procMegabytes("/proc/self/status", "VmHWM")
	return figures{rate: float64(c.Records) / elapsed.Seconds(), peakMemory: peak},
		errors.Join(err, checkStored(ctx, c.through(t), int64(c.Records)))
}

// pass times something that must reach every record once.
func (c *child) pass(do func() (reached int, err error)) (figures, error) {
	elapsed, err := c.timed(func() error {
		reached, err := do()
		if err == nil && reached != c.Records {
			return fmt.Errorf("reached %d of %d records", reached, c.Records)
		}
		return err
	})
	return figures{rate: float64(c.Records) / elapsed.Seconds()}, err
}

func (c *child) list(ctx context.Context) (figures, error) {
	return c.pass(func() (reached int, _ error) {
		for _, err := range keystore.List(ctx, c.catalog, keystore.Filter{}) {
			if err != nil {
				return 0, err
			}
			reached++
		}
		return reached, nil
	})
}

func (c *child) purge(ctx context.Context) (figures, error) {
	return c.pass(func() (int, error) {
		result, err := keystore.Purge(ctx, c.catalog, keystore.PurgeOptions{Before: time.Now()})
		return result.Tombstoned, err
	})
}

const (
	idlePoll = "an idle recovery poll"
	slowest  = ", slowest"
	pageSize = 256 // as List and Recover use
)

// pages are the listings that look times. middle is a moment halfway through the
// store's records, which have all succeeded.
func pages(middle time.Time) map[string]pageQuery {
	return map[string]pageQuery{
		"the first page":               {},
		"a page from the middle":       {after: keystore.Cursor{Time: middle}},
		"a page of one provider":       {filter: keystore.Filter{Provider: profile.Name}},
		"a page of successes":          {filter: keystore.Filter{States: []keystore.State{keystore.Succeeded}, SkipPurged: true}},
		"a page since a time":          {filter: keystore.Filter{Since: middle}},
		"a page of open ones, empty":   {filter: keystore.Filter{States: []keystore.State{keystore.Prepared, keystore.Pending, keystore.Unknown}}, empty: true},
		"a page of another API, empty": {filter: keystore.Filter{Provider: "xfin"}, empty: true},
	}
}

type pageQuery struct {
	filter keystore.Filter
	after  keystore.Cursor
	empty  bool
}

// look times the queries of recovery and listing, in milliseconds.
func (c *child) look(ctx context.Context) (figures, error) {
	if _, err := c.config(ctx); err != nil {
		return nil, err
	}
	var seen int
	var middle keystore.Summary
	for s, err := range keystore.List(ctx, c.catalog, keystore.Filter{}) {
		if err != nil {
			return nil, err
		}
		if middle, seen = s, seen+1; seen == c.Records/2 {
			break
		}
	}
	f := figures{}
	measure := func(name string, empty bool, query func() ([]keystore.Summary, error)) error {
		ms, err := timings(21, func() error {
			found, err := query()
			if err == nil && empty != (len(found) == 0) {
				return fmt.Errorf("%s found %d records", name, len(found))
			}
			return err
		})
		if err == nil {
			f[name], f[name+slowest] = ms.median(), slices.Max(ms)
		}
		return err
	}
	_, err := c.timed(func() error {
		err := measure(idlePoll, true, func() ([]keystore.Summary, error) {
			return c.catalog.Due(ctx, middle.Owner, time.Now(), keystore.Cursor{}, pageSize)
		})
		for name, p := range pages(middle.Created) {
			err = errors.Join(err, measure(name, p.empty, func() ([]keystore.Summary, error) {
				return c.catalog.Page(ctx, p.filter, p.after, pageSize)
			}))
		}
		return err
	})
	return f, err
}

// copies holds calls between sending and hearing the answer, and weighs the heap.
// They share one body of the caller's, which is not counted.
func (c *child) copies(ctx context.Context) (figures, error) {
	var held atomic.Int64
	inner, release := c.base, make(chan struct{})
	c.base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		defer runtime.KeepAlive(req)
		resp, err := inner.RoundTrip(req)
		held.Add(1)
		<-release
		return resp, err
	})
	who, err := c.saferetry(ctx)
	if err != nil {
		return nil, err
	}
	before := liveHeap()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return c.repeat(running, c.Callers, c.Callers, who.call) })
	var during float64
	_, err = c.timed(func() error {
		defer func() { during = liveHeap() }()
		return await(running, 0, &held, int64(c.Callers))
	})
	close(release)
	c.expected += int64(c.Callers)
	return figures{bodyCopies: (during - before) / float64(c.Callers*len(c.body))}, errors.Join(err, group.Wait())
}
