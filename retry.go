package saferetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// RetryPolicy bounds a call. Zero fields take their defaults.
type RetryPolicy struct {
	// AttemptTimeout bounds one attempt, response body included, except that the
	// body of a read streams. Default 15 s.
	AttemptTimeout time.Duration
	// InitialWait is the first pause, which then doubles, with jitter. Default 250 ms.
	InitialWait time.Duration
	// MaxWait caps a pause, jitter included. Retry-After may exceed it. Default 15 s.
	MaxWait time.Duration
	// MaxElapsed bounds the call. Default 3 min: Pega Vez gives its verdict only after 2.
	MaxElapsed time.Duration
	// MaxAttempts bounds the attempts of one call. Default: no limit.
	MaxAttempts int
}

func (p *RetryPolicy) fill() error {
	if min(p.AttemptTimeout, p.InitialWait, p.MaxWait, p.MaxElapsed) < 0 || p.MaxAttempts < 0 {
		return errors.New("no field of Config.Retry may be negative")
	}
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 15*time.Second)
	p.InitialWait = cmp.Or(p.InitialWait, 250*time.Millisecond)
	p.MaxWait = cmp.Or(p.MaxWait, 15*time.Second)
	p.MaxElapsed = cmp.Or(p.MaxElapsed, 3*time.Minute)
	if min(p.AttemptTimeout, p.MaxElapsed) < time.Millisecond {
		return errors.New("a timeout in Config.Retry is under a millisecond: multiply it by time.Second")
	}
	return nil
}

// newBackoff doubles from first. The library adds its jitter, of up to a half,
// after its cap, so the cap is set lower than most.
func newBackoff(first, most time.Duration) *backoff.ExponentialBackOff {
	limit := most / 3 * 2
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(first, limit)), backoff.WithMaxInterval(limit),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.5), backoff.WithMaxElapsedTime(0))
}

// budget is the time that one call has.
type budget struct {
	end       time.Time // every attempt is over by then
	lastStart time.Time // no attempt starts later: it would only create doubt
	returnBy  time.Time // shortly before the context's deadline; zero if there is none
	spent     error     // what to report when the time is up
}

var (
	errOutOfTime     = errors.New("no time is left for another attempt within RetryPolicy.MaxElapsed")
	errNearDeadline  = fmt.Errorf("no time is left for another attempt: %w", context.DeadlineExceeded)
	errOutOfAttempts = errors.New("the call has used its RetryPolicy.MaxAttempts")
	errNextVisit     = errors.New("recovery tries again after a pause")
)

// newBudget keeps time before the context's deadline to store the outcome and
// return it, because http.Client.Timeout replaces an error that comes late.
func newBudget(ctx context.Context, p RetryPolicy, start time.Time) budget {
	b := budget{end: start.Add(p.MaxElapsed), spent: errOutOfTime}
	if deadline, ok := ctx.Deadline(); ok {
		left := max(deadline.Sub(start), 0)
		reserve := min(max(left/10, 50*time.Millisecond), 500*time.Millisecond, left/2)
		b.returnBy = deadline.Add(-min(reserve/2, 50*time.Millisecond))
		if end := start.Add(left - reserve); end.Before(b.end) {
			b.end, b.spent = end, errNearDeadline
		}
	}
	room := min(max(b.end.Sub(start)/10, 5*time.Millisecond), time.Second, p.AttemptTimeout, p.MaxElapsed/2)
	b.lastStart = b.end.Add(-room).Truncate(time.Microsecond) // or now() might never reach it
	return b
}

// maxRetryAfter keeps any Retry-After clear of overflow.
const maxRetryAfter = 365 * 24 * time.Hour

// retryAfter reads the header, as seconds or as a date. It returns the zero time
// for one that is missing, unreadable or not in the future.
func retryAfter(h http.Header, now time.Time) time.Time {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if value == "" {
		return time.Time{}
	}
	var wait time.Duration
	if strings.Trim(value, "0123456789.") == "" {
		seconds, _ := strconv.ParseFloat(value, 64) // 0 if malformed, infinite if huge
		wait = time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	} else if date, ok := parseDate(value); ok {
		// A date is on the provider's clock, so measure it from the provider's present.
		sent, ok := parseDate(h.Get("Date"))
		if !ok {
			sent = now
		}
		wait = min(date.Sub(sent), maxRetryAfter)
	}
	if wait <= 0 {
		return time.Time{}
	}
	return now.Add(wait)
}

func parseDate(value string) (time.Time, bool) {
	if date, err := http.ParseTime(value); err == nil {
		return date, true
	}
	for _, layout := range []string{time.RFC1123Z, time.RFC3339} {
		if date, err := time.Parse(layout, value); err == nil {
			return date, true
		}
	}
	// Go's own time.RFC1123 writes UTC where HTTP asks for GMT.
	date, err := http.ParseTime(strings.Replace(value, " UTC", " GMT", 1))
	return date, err == nil
}

// now is wall time, which unlike the monotonic clock also passes while the machine
// sleeps, at the precision that every store keeps.
func now() time.Time { return time.Now().Truncate(time.Microsecond).UTC() }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
