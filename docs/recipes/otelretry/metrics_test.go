package otelretry_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/otelretry"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

func ExampleMetrics() {
	server := rig.NewServer(503, 200, 503)
	defer server.Close()
	reader := sdkmetric.NewManualReader()
	meter := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("shop")

	metrics, err := otelretry.Metrics(meter)
	if err != nil {
		log.Panic(err)
	}
	client := httpx.NewClient(rig.Instant(),
		httpx.WithRetry(metrics, retry.WithName("stock"), retry.WithBackoff(backoff.Constant(2*time.Second))))

	fmt.Println(rig.Send(client, "GET", server.URL, ""))
	fmt.Println(rig.Send(client, "GET", server.URL, ""))
	fmt.Print(strings.ReplaceAll(collect(reader), server.Host(), "server"))
	// Output:
	// 200 <nil>
	// 503 <nil>
	// retry.calls{retry.host=server,retry.name=stock,retry.stop=exhausted} 1
	// retry.calls{retry.host=server,retry.name=stock,retry.stop=succeeded} 1
	// retry.delay{retry.host=server,retry.name=stock} 4 waits, 8 s
	// retry.retries{retry.host=server,retry.name=stock} 4
}

// collect returns the reader's data points, one a line, sorted.
func collect(reader sdkmetric.Reader) string {
	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		return err.Error()
	}
	var lines []string
	for _, m := range data.ScopeMetrics[0].Metrics {
		add := func(attrs attribute.Set, value string) {
			lines = append(lines, fmt.Sprintf("%s{%s} %s\n", m.Name, attrs.Encoded(attribute.DefaultEncoder()), value))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, fmt.Sprint(p.Value))
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, fmt.Sprintf("%d waits, %g s", p.Count, p.Sum))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
