package saferetry

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRetryAfterSpellings(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, " 7 ": 7 * time.Second, "1.5": 1500 * time.Millisecond,
		"Tue, 01 Jan 2030 00:01:00 GMT":   time.Minute,
		"Tue, 01 Jan 2030 00:01:00 UTC":   time.Minute,
		"Mon, 31 Dec 2029 21:01:00 -0300": time.Minute,
		"Tuesday, 01-Jan-30 00:01:00 GMT": time.Minute,
		"2030-01-01T00:01:00Z":            time.Minute,
		"Fri, 31 Dec 9999 00:00:00 GMT":   maxRetryAfter,
		strings.Repeat("9", 400):          maxRetryAfter,
		"":                                0, "0": 0, "-5": 0, "soon": 0, "NaN": 0, "1.2.3": 0,
		"Mon, 31 Dec 2029 00:00:00 GMT": 0,
	} {
		got := retryAfter(http.Header{"Retry-After": {value}}, epoch)
		if want == 0 {
			assert.Zero(t, got, value)
		} else {
			assert.Equal(t, want, got.Sub(epoch), value)
		}
	}
}

func TestRetryAfterDateIsOnTheProvidersClock(t *testing.T) {
	h := http.Header{"Retry-After": {"Mon, 31 Dec 2029 23:00:30 GMT"}, "Date": {"Mon, 31 Dec 2029 23:00:00 GMT"}}
	assert.Equal(t, epoch.Add(30*time.Second), retryAfter(h, epoch))
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"1", "1e400", "-1", ".", "9223372036854775808", "Tue, 01 Jan 2030 00:01:00 GMT"} {
		f.Add(seed, "Mon, 01 Jan 0001 00:00:00 GMT")
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		if at := retryAfter(http.Header{"Retry-After": {value}, "Date": {date}}, epoch); !at.IsZero() {
			require.True(t, at.After(epoch))
			require.LessOrEqual(t, at.Sub(epoch), maxRetryAfter)
		}
	})
}

func TestBackoffStaysUnderItsCapWithJitter(t *testing.T) {
	b, seen := newBackoff(250*time.Millisecond, 15*time.Second), map[time.Duration]bool{}
	for range 1000 {
		d := b.NextBackOff()
		require.Positive(t, d)
		require.LessOrEqual(t, d, 15*time.Second)
		seen[d] = true
	}
	assert.Greater(t, len(seen), 900, "pauses at the cap are still spread")
}
