package otelretry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/retrykit/retrykit/retry"
)

// Metrics returns an option that records the counters retry.calls and
// retry.retries, and the histogram retry.delay, by name and host.
func Metrics(meter metric.Meter) (retry.Option, error) {
	calls, errCalls := meter.Int64Counter("retry.calls",
		metric.WithUnit("{call}"), metric.WithDescription("Calls that have ended."))
	retries, errRetries := meter.Int64Counter("retry.retries",
		metric.WithUnit("{retry}"), metric.WithDescription("Failed attempts that a wait followed."))
	delays, errDelays := meter.Float64Histogram("retry.delay",
		metric.WithUnit("s"), metric.WithDescription("Waits before a retry."),
		metric.WithExplicitBucketBoundaries(0.01, 0.1, 0.3, 1, 3, 10, 60))
	if err := errors.Join(errCalls, errRetries, errDelays); err != nil {
		return retry.Option{}, err
	}
	return retry.WithObserver(func(ctx context.Context, e retry.Event) {
		target := metric.WithAttributes(attribute.String("retry.name", e.Name), attribute.String("retry.host", e.Host))
		if e.Stop == retry.Retrying {
			retries.Add(ctx, 1, target)
			delays.Record(ctx, e.Delay.Seconds(), target)
		} else {
			calls.Add(ctx, 1, target, metric.WithAttributes(attribute.Stringer("retry.stop", e.Stop)))
		}
	}), nil
}
