package otelretry

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// The semantic conventions have no attributes for a retry loop.
const (
	nameKey     = attribute.Key("retry.name")
	hostKey     = attribute.Key("retry.host")
	stopKey     = attribute.Key("retry.stop")
	whyKey      = attribute.Key("retry.why")
	attemptsKey = attribute.Key("retry.attempts")
	delayKey    = attribute.Key("retry.delay")
	numberKey   = attribute.Key("retry.attempt")
	hedgeKey    = attribute.Key("retry.hedge")
	outcomeKey  = attribute.Key("retry.outcome")
)

// Loop returns the option that traces and measures a retry loop. The operation's
// context carries the span of its attempt. Build it once, and not for each call.
//
// For gRPC, pass it to grpcretry.WithRetry.
func Loop(opts ...Option) retry.Option {
	tracer, meter, _ := resolve(opts)
	return retry.WithTracer(attempts{newCalls(tracer, meter)})
}

// calls is a [retry.Tracer] that leaves attempts to others.
type calls struct {
	tracer    trace.Tracer
	durations metric.Float64Histogram
	delays    metric.Float64Histogram
	retries   metric.Int64Counter
	sets      sets[callKey]
}

func newCalls(tracer trace.Tracer, meter metric.Meter) *calls {
	// The bounds that the conventions give for requests, and on to the longest default wait for a hint.
	seconds := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60)
	return &calls{
		tracer: tracer,
		durations: checked(meter.Float64Histogram("retry.call.duration", seconds,
			metric.WithUnit("s"), metric.WithDescription("Duration of calls, with all their attempts and waits."))),
		delays: checked(meter.Float64Histogram("retry.delay", seconds,
			metric.WithUnit("s"), metric.WithDescription("Waits before a retry."))),
		retries: checked(meter.Int64Counter("retry.retries",
			metric.WithUnit("{retry}"), metric.WithDescription("Failed attempts that a wait followed."))),
	}
}

// A callKey is the attributes of a call's metrics.
type callKey struct {
	name, host string
	stop       retry.Stop
}

func (k callKey) attributes() []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 6) // with room for those that only a span has
	if k.name != "" {
		attrs = append(attrs, nameKey.String(k.name))
	}
	if k.host != "" {
		attrs = append(attrs, hostKey.String(valid(k.host)))
	}
	if k.stop != retry.Retrying {
		attrs = append(attrs, stopKey.String(k.stop.String()))
	}
	return attrs
}

func (c *calls) StartCall(ctx context.Context, name string) context.Context {
	ctx, _ = c.tracer.Start(ctx, cmp.Or(name, "retry"))
	return ctx
}

func (*calls) StartAttempt(ctx context.Context, _ policy.Attempt) (context.Context, func(policy.Result)) {
	return ctx, func(policy.Result) {}
}

func (c *calls) Observe(ctx context.Context, e retry.Event) {
	span, key := trace.SpanFromContext(ctx), callKey{e.Name, e.Host, e.Stop}
	if e.Stop == retry.Retrying {
		c.retries.Add(ctx, 1, metric.WithAttributes(key.attributes()...))
		c.delays.Record(ctx, e.Delay.Seconds(), c.sets.of(key)...)
		span.AddEvent("retry.wait", trace.WithAttributes(delayKey.Float64(e.Delay.Seconds())))
		return
	}
	c.durations.Record(ctx, e.Elapsed.Seconds(), c.sets.of(key)...)
	if span.IsRecording() {
		if e.Name == "" && e.Method != "" {
			span.SetName("retry " + e.Method)
		}
		attrs := append(key.attributes(), attemptsKey.Int(e.Attempt))
		if e.Why != "" {
			attrs = append(attrs, whyKey.String(string(e.Why)))
		}
		span.SetAttributes(attrs...)
		markFailure(span, e.Status, e.Err)
	}
	span.End()
}

// attempts is calls, with a span for each attempt.
type attempts struct{ *calls }

func (t attempts) StartAttempt(ctx context.Context, a policy.Attempt) (context.Context, func(policy.Result)) {
	ctx, span := t.tracer.Start(ctx, "attempt")
	number, hedge := a.Number, a.Kind == policy.Hedge
	return ctx, func(r policy.Result) {
		if span.IsRecording() {
			span.SetAttributes(numberKey.Int(number), hedgeKey.Bool(hedge), outcomeKey.String(r.Outcome.String()))
			if r.Outcome != policy.Abandoned {
				markFailure(span, 0, r.Err)
			}
		}
		span.End()
	}
}

// markFailure records on span an HTTP status or an error, if either is a failure.
func markFailure(span trace.Span, status int, err error) {
	kind := errorType(status, err)
	if kind == "" {
		return
	}
	span.SetAttributes(semconv.ErrorTypeKey.String(kind))
	description := ""
	if err != nil {
		description = valid(err.Error())
	}
	span.SetStatus(codes.Error, description)
}

// errorType returns the value of error.type, or "" if there was no failure. By
// the conventions, work that was cancelled on purpose has not failed.
func errorType(status int, err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return ""
	case status >= 400:
		return strconv.Itoa(status)
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		err = cmp.Or(gaveUp.Last, gaveUp.Reason)
	}
	return semconv.ErrorType(err).Value.AsString()
}

// valid makes s fit to export. OTLP drops a whole batch in which a text is not
// UTF-8, and a URL's host need not be.
func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
