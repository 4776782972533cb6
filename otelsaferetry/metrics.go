package otelsaferetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/saferetry/saferetry"
)

type metrics struct {
	calls, attempts, replays, resolutions, troubles metric.Int64Counter
	callDuration, attemptDuration                   metric.Float64Histogram
}

func newMetrics(meter metric.Meter) (*metrics, error) {
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			// Up to the three minutes that a call may take by default.
			metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60, 120, 180))
		errs = append(errs, err)
		return h
	}
	m := &metrics{
		calls:           counter("saferetry.calls", "{call}", "Calls that ended, by outcome."),
		attempts:        counter("saferetry.attempts", "{attempt}", "Attempts that ended, by verdict."),
		replays:         counter("saferetry.replays", "{call}", "Calls that got an earlier answer, from the provider or the store."),
		resolutions:     counter("saferetry.resolutions", "{operation}", "Operations settled by Resolve or the reconciler."),
		troubles:        counter("saferetry.troubles", "{fault}", "Faults that no caller is told of, as in recovery."),
		callDuration:    seconds("saferetry.call.duration", "Duration of a call, waits included."),
		attemptDuration: seconds("saferetry.attempt.duration", "Duration of an attempt."),
	}
	return m, errors.Join(errs...)
}

func (m *metrics) record(ctx context.Context, e *saferetry.Event) {
	switch e.Kind {
	case saferetry.AttemptEnded:
		attrs := metric.WithAttributes(labels(e, verdictKey.String(string(e.Verdict)))...)
		m.attempts.Add(ctx, 1, attrs)
		m.attemptDuration.Record(ctx, e.Duration.Seconds(), attrs)
	case saferetry.CallEnded:
		attrs := metric.WithAttributes(labels(e, outcomeKey.String(string(e.Outcome)))...)
		m.calls.Add(ctx, 1, attrs)
		m.callDuration.Record(ctx, e.Duration.Seconds(), attrs)
		if e.Replayed {
			m.replays.Add(ctx, 1, attrs)
		}
	case saferetry.Resolved:
		m.resolutions.Add(ctx, 1, metric.WithAttributes(providerKey.String(e.Provider), stateKey.String(string(e.State))))
	case saferetry.Trouble:
		m.troubles.Add(ctx, 1, metric.WithAttributes(providerKey.String(e.Provider)))
	}
}
