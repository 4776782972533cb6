package saferetry_test

import (
	"context"
	"net/http"
	"net/url"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/sandbox"
)

// gaps returns the time between each two requests.
func (r *rig) gaps() (gaps []time.Duration) {
	sent := r.fake.Requests()
	for i := 1; i < len(sent); i++ {
		gaps = append(gaps, sent[i].Time.Sub(sent[i-1].Time))
	}
	return gaps
}

func TestWaitsGrowWithJitterUpToMaxWait(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.always(sandbox.Unavailable())
		r.expect(r.pay(), toldPending, 0)
		gaps := r.gaps()
		require.InDelta(t, 250*time.Millisecond, gaps[0], float64(126*time.Millisecond))
		for _, gap := range gaps[6:] {
			require.InDelta(t, 10*time.Second, gap, float64(5*time.Second+time.Microsecond))
		}
		require.NotEqual(t, gaps[7:9], gaps[9:11])
	})
}

func TestPolicyBoundsAttemptsAndTime(t *testing.T) {
	bubble(t, onXfin, func(t *testing.T, r *rig) {
		r.always(sandbox.StallAfter())
		r.expect(r.with(func(c *saferetry.Config) { c.Retry.MaxAttempts = 3 }).pay(), toldPending, 1)
		require.Equal(t, 3, r.sent())

		start := time.Now()
		r.expect(r.with(func(c *saferetry.Config) { c.Retry.MaxElapsed = 20 * time.Second }).pay(), toldPending, 1)
		require.WithinRange(t, time.Now(), start.Add(attemptTimeout), start.Add(20*time.Second))
	})
}

func TestRetryAfterIsHonouredOnAnyRetryableAnswer(t *testing.T) {
	const wait = 40 * time.Second // more than MaxWait
	for _, status := range []int{408, 409, 429, 503} {
		for _, form := range []string{"seconds", "date", "date on a clock that is behind"} {
			subBubble(t, http.StatusText(status)+"/"+form, onVellus, func(t *testing.T, r *rig) {
				date := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
				r.fake.Script(page(status, map[string][]string{
					"seconds":                        {"Retry-After", "40"},
					"date":                           {"Retry-After", date(wait)},
					"date on a clock that is behind": {"Retry-After", date(wait - time.Hour), "Date", date(-time.Hour)},
				}[form]...))
				r.expect(r.pay(), toldSuccess, 1)
				require.Equal(t, []time.Duration{wait}, r.gaps())
			})
		}
	}
}

func TestLongRetryAfterReturnsAtOnceAndBindsEveryone(t *testing.T) {
	for status, want := range map[int]telling{429: toldNo, 503: toldPending} {
		subBubble(t, http.StatusText(status), onVellus, func(t *testing.T, r *rig) {
			r.fake.Script(page(status, "Retry-After", "3600"))
			start := time.Now()
			got := r.do(r.within(5*time.Second, r.order(orderID, 100)))
			r.expect(got, want, 0)
			require.WithinDuration(t, start.Add(time.Hour), got.info.RetryAt, 0)

			for _, again := range []told{r.with().pay(), r.resume(orderID)} {
				require.NotEqual(t, toldSuccess, again.telling())
				require.WithinDuration(t, start.Add(time.Hour), again.info.RetryAt, 0)
			}
			require.Zero(t, time.Since(start))

			time.Sleep(59 * time.Minute)
			r.expect(r.with().pay(), toldSuccess, 1)
			require.Len(t, r.gaps(), 1)
			require.GreaterOrEqual(t, r.gaps()[0], time.Hour)
		})
	}
}

func TestHugeRetryAfterIsCappedAtTheKeysLifetime(t *testing.T) {
	for _, value := range []string{"9223372037", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		subBubble(t, value, onXfin, func(t *testing.T, r *rig) {
			r.fake.Script(page(429, "Retry-After", value))
			got := r.pay()
			r.expect(got, toldNo, 0)
			require.WithinRange(t, got.info.RetryAt, time.Now().Add(usableKeyLife), time.Now().Add(24*time.Hour))
			time.Sleep(24 * time.Hour)
			r.expect(r.pay(), toldSuccess, 1)
		})
	}
}

func TestUselessRetryAfterFallsBackToBackoff(t *testing.T) {
	for _, value := range []string{"0", "-5", "soon", "NaN", "1.2.3", "", "Mon, 01 Jan 1990 00:00:00 GMT"} {
		subBubble(t, value, onXfin, func(t *testing.T, r *rig) {
			fault := page(429, "Retry-After", value)
			r.fake.Script(fault, fault, fault)
			r.expect(r.pay(), toldSuccess, 1)
			for _, gap := range r.gaps() {
				require.Greater(t, gap, 100*time.Millisecond)
				require.Less(t, gap, 2*time.Second)
			}
		})
	}
}

func TestCancelIsPromptAndKeepsTheCauseAndKey(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   sandbox.Fault
		want    telling
		effects int
		cause   error
		status  int
	}{
		"in a wait, after a reset":   {sandbox.ResetAfter(), toldPending, 1, syscall.ECONNRESET, 0},
		"in a wait, after a 503":     {sandbox.Unavailable(), toldPending, 0, context.Canceled, 503},
		"in a wait, after a 429":     {sandbox.RateLimit(time.Minute), toldFailed, 0, context.Canceled, 429},
		"in a wait, after a refusal": {sandbox.RefuseDial(), toldFailed, 0, syscall.ECONNREFUSED, 0},
		"in an attempt":              {sandbox.StallAfter(), toldPending, 1, context.Canceled, 0},
	} {
		subBubble(t, name, onXfin, func(t *testing.T, r *rig) {
			r.fake.Script(tc.fault)
			ctx, cancel := context.WithCancel(saferetry.WithOperation(t.Context(), orderID))
			start := time.Now()
			call := inBackground(func() told { return r.do(r.order("", 100).WithContext(ctx)) })
			synctest.Wait()
			cancel()
			got := <-call
			require.Zero(t, time.Since(start))
			r.expect(got, tc.want, tc.effects)
			require.ErrorIs(t, got.err, context.Canceled)
			require.ErrorIs(t, got.err, tc.cause)
			require.Equal(t, []string{got.info.Key}, r.keys())
			if tc.status != 0 {
				require.Equal(t, tc.status, got.failure.Response.StatusCode)
			}
			require.False(t, r.stored().LeaseUntil.After(start), "the lease is released")
		})
	}
}

func TestCallWithNoTimeLeftSendsNothing(t *testing.T) {
	for _, left := range []time.Duration{-time.Second, time.Millisecond} {
		subBubble(t, left.String(), onXfin, func(t *testing.T, r *rig) {
			got := r.do(r.within(left, r.order(orderID, 100)))
			require.ErrorIs(t, got.err, context.DeadlineExceeded)
			require.Zero(t, r.sent())
			_, err := r.transport.Lookup(t.Context(), orderID)
			require.ErrorIs(t, err, keystore.ErrNotFound)

			r.expect(r.pay(), toldSuccess, 1)
			require.NotErrorIs(t, r.do(r.within(left, r.order(orderID, 100))).err, saferetry.ErrFailed)
		})
	}
}

func TestOutcomeSurvivesClientTimeout(t *testing.T) {
	for _, timeout := range []time.Duration{200 * time.Millisecond, 5 * time.Second, time.Minute} {
		for _, fault := range []sandbox.Fault{sandbox.StallAfter(), sandbox.StallBody(), sandbox.ResetAfter()} {
			subBubble(t, timeout.String()+"/"+fault.String(), onXfin, func(t *testing.T, r *rig) {
				r.always(fault)
				start := time.Now()
				got := r.through(&http.Client{Timeout: timeout}, r.order(orderID, 100))
				r.expect(got, toldPending, 1)
				require.LessOrEqual(t, time.Since(start), timeout-20*time.Millisecond)
				require.Equal(t, []string{got.info.Key}, r.keys())
			})
		}
	}
}

// The reason for returning early: a late error loses its type.
func TestNetHTTPClientTimeoutErasesALateError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Timeout: time.Second, Transport: tripFunc(func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Second + time.Millisecond)
			return nil, saferetry.ErrPending
		})}
		got := hear(client.Get(sandbox.URL))
		require.Error(t, got.err)
		require.NotErrorIs(t, got.err, saferetry.ErrPending)
	})
}

func TestURLErrorTellsTimeoutsFromOtherFaults(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   sandbox.Fault
		timeout bool
	}{
		"no answer":   {sandbox.StallAfter(), true},
		"half a body": {sandbox.StallBody(), true},
		"reset":       {sandbox.ResetAfter(), false},
	} {
		subBubble(t, name, onXfin, func(t *testing.T, r *rig) {
			r.always(tc.fault)
			got := r.through(&http.Client{}, r.order(orderID, 100))
			r.expect(got, toldPending, 1)
			var outer *url.Error
			require.ErrorAs(t, got.err, &outer)
			require.Equal(t, tc.timeout, outer.Timeout())
		})
	}
}
