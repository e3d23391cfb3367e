// This program calls a flaky server of its own, and prints the spans and the
// names of the metrics that an exporter would be given.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry/otelretry"
)

func main() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("server got traceparent", r.Header.Get("traceparent"))
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	exporter, reader := tracetest.NewInMemoryExporter(), metric.NewManualReader()

	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSyncer(exporter)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	otel.SetTextMapPropagator(propagation.TraceContext{})

	client := httpx.NewClient(otelretry.HTTP())
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()

	for _, span := range exporter.GetSpans() {
		fmt.Printf("span %q, with %d children\n", span.Name, span.ChildSpanCount)
	}
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		log.Panic(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		fmt.Println("metric", m.Name)
	}
}
