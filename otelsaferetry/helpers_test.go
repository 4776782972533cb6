package otelsaferetry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/saferetry/saferetry"
	"github.com/saferetry/saferetry/keystore"
	"github.com/saferetry/saferetry/otelsaferetry"
	"github.com/saferetry/saferetry/sandbox"
)

var payment = saferetry.PaymentParams{Amount: 1590, SellerID: "seller", BuyerID: "buyer"}

// rig is a Vellus sandbox and a configuration whose telemetry stays in memory.
type rig struct {
	*testing.T
	vellus *sandbox.Provider
	store  *keystore.Memory
	config saferetry.Config
	otel   otelsaferetry.Config
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, vellus: sandbox.NewVellus(), store: keystore.NewMemory(), spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	t.Cleanup(r.vellus.Close)
	r.otel = otelsaferetry.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)),
	}
	hook, err := otelsaferetry.NewHook(r.otel)
	require.NoError(t, err)
	r.config = saferetry.Config{BaseURL: sandbox.URL, Base: r.vellus.Transport(), Store: r.store, Credential: saferetry.Static("token"), Hook: hook}
	return r
}

func (r *rig) payments() *saferetry.Payments {
	p, err := saferetry.NewPayments(r.config)
	require.NoError(r, err)
	return p
}

// named returns the spans of one name, in the order of their ends.
func (r *rig) named(name string) (spans []sdktrace.ReadOnlySpan) {
	require.Len(r, r.spans.Ended(), len(r.spans.Started()), "every span must end")
	for _, s := range r.spans.Ended() {
		if s.Name() == name {
			spans = append(spans, s)
		}
	}
	return spans
}

func attrs(list []attribute.KeyValue) map[string]string {
	m := map[string]string{}
	for _, kv := range list {
		m[string(kv.Key)] = fmt.Sprint(kv.Value.AsInterface())
	}
	return m
}

// series returns a metric's values (a histogram's sums), keyed by its attributes'
// values in the order of their names.
func (r *rig) series(name string) map[string]float64 {
	var all metricdata.ResourceMetrics
	require.NoError(r, r.reader.Collect(r.Context(), &all))
	values := map[string]float64{}
	put := func(set attribute.Set, v float64) {
		var words []string
		for _, kv := range set.ToSlice() {
			words = append(words, fmt.Sprint(kv.Value.AsInterface()))
		}
		values[strings.Join(words, ",")] = v
	}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[int64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, p.Sum)
				}
			}
		}
	}
	return values
}
