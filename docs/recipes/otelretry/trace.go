// Package otelretry reports attempts to OpenTelemetry as spans, and retries as
// metrics.
package otelretry

import (
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/retrykit/retrykit/httpx"
)

// Trace returns an inner transport for [httpx.NewTransport] that sends each
// attempt through next in a client span of its own. The span of a retry has
// the attribute http.request.resend_count.
func Trace(next http.RoundTripper, opts ...otelhttp.Option) http.RoundTripper {
	return otelhttp.NewTransport(resendCounter{next}, opts...)
}

// A resendCounter sits below otelhttp, where the attempt's span is current.
type resendCounter struct{ next http.RoundTripper }

func (c resendCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if resends := httpx.Attempt(req) - 1; resends > 0 {
		trace.SpanFromContext(req.Context()).SetAttributes(semconv.HTTPRequestResendCount(resends))
	}
	return c.next.RoundTrip(req)
}
