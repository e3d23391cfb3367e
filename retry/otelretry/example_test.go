package otelretry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/otelretry"
)

func ExampleHTTP() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	exporter := tracetest.NewInMemoryExporter()
	provider := trace.NewTracerProvider(trace.WithSyncer(exporter))

	client := httpx.NewClient(otelretry.HTTP(otelretry.WithTracerProvider(provider)))
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()

	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name, span.SpanKind, span.Status.Code)
	}
	// Output:
	// GET client Error
	// retry GET internal Error
}

func ExampleLoop() {
	exporter := tracetest.NewInMemoryExporter()
	provider := trace.NewTracerProvider(trace.WithSyncer(exporter))

	traced := otelretry.Loop(otelretry.WithTracerProvider(provider))
	_ = retry.Do(context.Background(), func(context.Context) error { return errors.New("down") },
		traced, retry.WithName("load"), retry.WithMaxAttempts(2), retry.WithClock(clock.NewAuto()))

	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name+":", span.Status.Description)
	}
	// Output:
	// attempt: down
	// attempt: down
	// load: down (gave up after 2 attempts: retries exhausted: attempt limit reached)
}
