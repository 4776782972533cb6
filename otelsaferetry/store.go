package otelsaferetry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/saferetry/saferetry/keystore"
)

// ObserveStore reports how many operations are open, and the age of the oldest, by
// provider and state. Each collection makes one call of store.Count; if that fails,
// it reports nothing rather than zero.
//
// The figures are the whole store's, so combine those of several processes with
// max, not sum. Unregister the result before closing the store.
func ObserveStore(store keystore.Catalog, c Config) (metric.Registration, error) {
	if store == nil {
		return nil, errors.New("otelsaferetry: the store is nil")
	}
	meter := c.meter()
	count, countErr := meter.Int64ObservableGauge("saferetry.open.operations", metric.WithUnit("{operation}"),
		metric.WithDescription("Operations that are prepared, pending or unknown."))
	age, ageErr := meter.Float64ObservableGauge("saferetry.open.age", metric.WithUnit("s"),
		metric.WithDescription("Time since the oldest open operation was created."))
	if err := errors.Join(countErr, ageErr); err != nil {
		return nil, fmt.Errorf("otelsaferetry: %w", err)
	}
	o := &storeObserver{store: store, count: count, age: age, providers: map[string]bool{}}
	return meter.RegisterCallback(o.observe, count, age)
}

type storeObserver struct {
	store keystore.Catalog
	count metric.Int64ObservableGauge
	age   metric.Float64ObservableGauge

	mu sync.Mutex
	// providers have had open operations. Their series go on at zero, because many
	// backends keep showing the last value of a series that stops.
	providers map[string]bool
}

func (s *storeObserver) observe(ctx context.Context, o metric.Observer) error {
	open := slices.DeleteFunc(keystore.States(), keystore.State.Settled)
	tallies, err := s.store.Count(ctx, open...)
	if err != nil {
		return fmt.Errorf("otelsaferetry: count the open operations: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tallies {
		s.providers[t.Provider] = true
	}
	for name := range s.providers {
		for _, state := range open {
			var count int64
			var age time.Duration
			if i := slices.IndexFunc(tallies, func(t keystore.Tally) bool { return t.Provider == name && t.State == state }); i >= 0 {
				count, age = tallies[i].Count, max(0, time.Since(tallies[i].Oldest))
			}
			attrs := metric.WithAttributes(providerKey.String(name), stateKey.String(string(state)))
			o.ObserveInt64(s.count, count, attrs)
			o.ObserveFloat64(s.age, age.Seconds(), attrs)
		}
	}
	return nil
}
