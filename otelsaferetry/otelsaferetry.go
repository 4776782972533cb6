// Package otelsaferetry reports saferetry's work to OpenTelemetry. [NewHook] gives
// a span for each call and each attempt, and metrics for outcomes, attempts and
// replays. [ObserveStore] gives the number and the age of open operations.
//
// It records no body, header, URL or error text. An operation's ID and key go on
// spans only, so every metric attribute has a small, fixed set of values.
//
// For HTTP spans and trace propagation, set saferetry.Config.Base to an otelhttp
// transport: its spans become children of the attempts.
package otelsaferetry

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/saferetry/saferetry/otelsaferetry"

// Config says where telemetry goes. The zero Config uses the global providers.
type Config struct {
	TracerProvider trace.TracerProvider // nil: otel.GetTracerProvider
	MeterProvider  metric.MeterProvider // nil: otel.GetMeterProvider
}

func (c Config) tracer() trace.Tracer {
	if c.TracerProvider == nil {
		return otel.Tracer(scope)
	}
	return c.TracerProvider.Tracer(scope)
}

func (c Config) meter() metric.Meter {
	if c.MeterProvider == nil {
		return otel.Meter(scope)
	}
	return c.MeterProvider.Meter(scope)
}
