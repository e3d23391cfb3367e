// Package otelretry reports retries to OpenTelemetry, as traces and metrics.
// Pass [HTTP] to httpx.NewClient, or [Loop] to any other retry loop.
//
// Each call is a span, with a child for each attempt and an event for each wait.
// The metrics are the histograms retry.call.duration and retry.delay, and the
// counter retry.retries. For HTTP, an attempt is a client span and a value of
// http.client.request.duration, by the semantic conventions.
package otelretry

import (
	"cmp"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/retrykit/retrykit/retry/otelretry"

// An Option configures [HTTP] or [Loop]. By default they use the providers and
// the propagator that package otel holds, and so does an option given nil.
type Option func(*providers)

// WithTracerProvider sets where spans go.
func WithTracerProvider(p trace.TracerProvider) Option { return func(c *providers) { c.traces = p } }

// WithMeterProvider sets where metrics go.
func WithMeterProvider(p metric.MeterProvider) Option { return func(c *providers) { c.metrics = p } }

// WithPropagator sets how [HTTP] writes the trace into the headers of each attempt.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return func(c *providers) { c.propagator = p }
}

type providers struct {
	traces     trace.TracerProvider
	metrics    metric.MeterProvider
	propagator propagation.TextMapPropagator
}

func resolve(opts []Option) (trace.Tracer, metric.Meter, propagation.TextMapPropagator) {
	var p providers
	for _, opt := range opts {
		if opt == nil {
			panic("otelretry: an option must not be nil")
		}
		opt(&p)
	}
	return cmp.Or(p.traces, otel.GetTracerProvider()).Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		cmp.Or(p.metrics, otel.GetMeterProvider()).Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)),
		cmp.Or(p.propagator, otel.GetTextMapPropagator())
}

// checked returns an instrument. One that comes with an error still works, so
// the error goes to OpenTelemetry's own handler.
func checked[I any](instrument I, err error) I {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}
