package saferetry_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/sandbox"
)

// outage gives every request the fault for a while, and returns when that ends.
func (r *recRig) outage(d time.Duration, fault sandbox.Fault) time.Time {
	end := time.Now().Add(d)
	r.fake.Inject(func(sandbox.Request) sandbox.Fault {
		if time.Now().Before(end) {
			return fault
		}
		return sandbox.Slow(50 * time.Millisecond)
	})
	return end
}

func (r *recRig) requestsBefore(end time.Time) (n int) {
	for _, sent := range r.fake.Requests() {
		if sent.Time.Before(end) {
			n++
		}
	}
	return n
}

// crowd makes n calls through c, a gap apart, and waits for them all.
func (r *recRig) crowd(ctx context.Context, c *saferetry.Appointments, prefix string, n int, gap time.Duration, want error) {
	var wg sync.WaitGroup
	for i := range n {
		id := fmt.Sprint(prefix, i)
		wg.Go(func() {
			_, err := c.Create(ctx, id, recParams(id))
			assert.ErrorIs(r, err, want, id)
		})
		time.Sleep(gap)
	}
	wg.Wait()
}

func TestOutageBringsNoFloodAndEndsQuickly(t *testing.T) {
	for _, fault := range []sandbox.Fault{sandbox.Unavailable(), sandbox.RefuseDial(), sandbox.ResetBefore(), sandbox.RateLimit(time.Second)} {
		for _, gap := range []time.Duration{0, 95 * time.Millisecond} {
			t.Run(fmt.Sprint(fault, " every ", gap), func(t *testing.T) {
				recRun(t, func(r *recRig) {
					end := r.outage(20*time.Second, fault)
					r.crowd(r.Context(), r.client(), "op-", 200, gap, nil)
					assert.LessOrEqual(r, r.requestsBefore(end), 300)
					assert.Less(r, time.Since(end), 3*time.Second)
					assert.Len(r, r.fake.Ledger(), 200)
					assert.Greater(r, time.Since(end), 200*time.Millisecond, "the queue drains at a pace, not at once")
				})
			})
		}
	}
}

func TestOutageLongerThanTheCallKeepsOutcomesTrue(t *testing.T) {
	for want, fault := range map[error]sandbox.Fault{saferetry.ErrFailed: sandbox.RefuseDial(), saferetry.ErrPending: sandbox.Unavailable()} {
		recRun(t, func(r *recRig) {
			r.outage(time.Hour, fault)
			start := time.Now()
			ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
			defer cancel()
			c := r.client()
			var wg sync.WaitGroup
			wg.Go(func() { assert.NoError(r, c.Recover(ctx, r.hear)) })
			r.crowd(ctx, c, "op-", 200, 0, want)
			assert.InDelta(r, 59, time.Since(start).Seconds(), 0.9, "calls wait, inside their deadline")
			wg.Wait()
			assert.Empty(r, r.fake.Ledger())
		})
	}
}

func TestRetryAfterHoldsThroughTheEndOfAnOutage(t *testing.T) {
	recRun(t, func(r *recRig) {
		start := time.Now()
		r.outage(time.Second, sandbox.Gateway(http.StatusServiceUnavailable, http.Header{"Retry-After": {"30"}}, ""))
		c := r.client()
		go func() {
			time.Sleep(2 * time.Second)
			r.crowd(r.Context(), c, "new-", 1, 0, nil)
		}()
		r.crowd(r.Context(), c, "op-", 50, 0, nil)
		assert.Equal(r, 51, r.requestsBefore(start.Add(30*time.Second)))
	})
}

func TestOperationsThatAlwaysFailDoNotStarveTheRest(t *testing.T) {
	for poisoned, patience := range map[int]time.Duration{5: 400 * time.Millisecond, 100: time.Second} {
		recRun(t, func(r *recRig) {
			var seen sync.Map
			r.fake.Inject(func(sent sandbox.Request) sandbox.Fault {
				if _, again := seen.LoadOrStore(sent.Key, true); !again || strings.HasPrefix(sent.Field("order"), "poison") {
					return sandbox.Unavailable()
				}
				return sandbox.Pass()
			})
			c := r.client()
			var wg sync.WaitGroup
			wg.Go(func() { r.crowd(r.Context(), c, "poison-", poisoned, 0, saferetry.ErrPending) })
			time.Sleep(time.Minute)
			for i := range 10 {
				start := time.Now()
				r.crowd(r.Context(), c, fmt.Sprint("healthy-", i, "-"), 1, 0, nil)
				assert.LessOrEqual(r, time.Since(start), patience, "beside %d that always fail", poisoned)
				time.Sleep(5 * time.Second)
			}
			wg.Wait()
			assert.Len(r, r.fake.Ledger(), 10)
		})
	}
}

func TestNewestRetryProbesFirst(t *testing.T) {
	recRun(t, func(r *recRig) {
		r.fake.Inject(func(sent sandbox.Request) sandbox.Fault {
			if strings.HasPrefix(sent.Field("order"), "poison") {
				return sandbox.Unavailable()
			}
			return sandbox.Pass()
		})
		c := r.client()
		var wg sync.WaitGroup
		wg.Go(func() { r.crowd(r.Context(), c, "poison-", 200, 0, saferetry.ErrPending) })
		time.Sleep(time.Second + time.Millisecond)
		r.fake.Script(sandbox.ResetAfter())
		start := time.Now()
		r.crowd(r.Context(), c, "healthy-", 1, 0, nil)
		assert.Less(r, time.Since(start), time.Second)
		wg.Wait()
	})
}

func TestRecoveryUsesTheGate(t *testing.T) {
	recRun(t, func(r *recRig) {
		for i := range 1000 {
			r.prepare(fmt.Sprint("op-", i))
		}
		end := r.outage(time.Minute, sandbox.Unavailable())
		r.recoverFor(70*time.Second, 1, r.hear)
		assert.Less(r, r.requestsBefore(end), 200)
		require.Len(r, r.heard, 1000)
		assert.Len(r, r.fake.Ledger(), 1000)
	})
}
