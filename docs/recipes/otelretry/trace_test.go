package otelretry_test

import (
	"fmt"
	"net/http"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/otelretry"
	"github.com/retrykit/retrykit/httpx"
)

func ExampleTrace() {
	server := rig.NewServer(503, 503, 200)
	defer server.Close()
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	traced := otelretry.Trace(http.DefaultTransport, otelhttp.WithTracerProvider(provider))
	client := &http.Client{Transport: httpx.NewTransport(traced, rig.Instant())}

	fmt.Println(rig.Send(client, "GET", server.URL, ""))
	for _, span := range spans.Ended() {
		attrs := attribute.NewSet(span.Attributes()...)
		status, _ := attrs.Value("http.response.status_code")
		resends, present := attrs.Value("http.request.resend_count")
		fmt.Println(status.AsInt64(), present, resends.AsInt64())
	}
	// Output:
	// 200 <nil>
	// 503 false 0
	// 503 true 1
	// 200 true 2
}

func TestAttemptsAreChildrenOfTheCallersSpan(t *testing.T) {
	server := rig.Serve(t, 503, 200)
	spans := tracetest.NewSpanRecorder()
	ctx, parent := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test").Start(t.Context(), "call")
	defer parent.End()
	req, err := http.NewRequestWithContext(ctx, "GET", server.URL, nil)
	rig.Must(t, err)

	traced := otelretry.Trace(http.DefaultTransport, otelhttp.WithPropagators(propagation.TraceContext{}))
	resp, err := httpx.NewTransport(traced, rig.Instant()).RoundTrip(req)
	rig.Must(t, err)
	rig.Must(t, resp.Body.Close())

	var want []string
	for _, span := range spans.Ended() {
		rig.Equal(t, "parent", parent.SpanContext().SpanID(), span.Parent().SpanID())
		id := span.SpanContext()
		want = append(want, fmt.Sprintf("00-%s-%s-%s", id.TraceID(), id.SpanID(), id.TraceFlags()))
	}
	rig.Equal(t, "ended spans", 2, len(want))
	rig.Equal(t, "traceparent", want, server.Headers("Traceparent"))
}
