package otelretry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/otelretry"
)

func TestMain(m *testing.M) { testutil.Main(m) }

var everySecond = retry.WithBackoff(backoff.Constant(time.Second))

// An sdk is the real OpenTelemetry SDK, exporting to memory.
type sdk struct {
	spans  *tracetest.SpanRecorder
	traces *trace.TracerProvider
	reader *metric.ManualReader
	opts   []otelretry.Option
}

func newSDK() *sdk {
	s := &sdk{spans: tracetest.NewSpanRecorder(), reader: metric.NewManualReader()}
	s.traces = trace.NewTracerProvider(trace.WithSpanProcessor(s.spans))
	s.opts = []otelretry.Option{
		otelretry.WithTracerProvider(s.traces),
		otelretry.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(s.reader))),
		otelretry.WithPropagator(propagation.TraceContext{}),
	}
	return s
}

func text(attrs ...attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

// tree describes each span in the order of starting, indented under its parent.
func (s *sdk) tree(t *testing.T) (lines []string) {
	t.Helper()
	testutil.Equal(t, "spans ended", len(s.spans.Ended()), len(s.spans.Started()))
	depths := map[string]int{}
	for _, span := range s.spans.Started() {
		depth := depths[span.Parent().SpanID().String()]
		depths[span.SpanContext().SpanID().String()] = depth + 1
		line := fmt.Sprint(strings.Repeat("  ", depth), span.Name(), " | ", span.SpanKind(), " ", span.EndTime().Sub(span.StartTime()), " ", span.Status().Code, " | ", text(span.Attributes()...))
		for _, e := range span.Events() {
			line += " | " + e.Name + " " + text(e.Attributes...)
		}
		lines = append(lines, line)
	}
	return lines
}

// metrics describes each series, in sorted order.
func (s *sdk) metrics(t *testing.T) (lines []string) {
	t.Helper()
	var collected metricdata.ResourceMetrics
	testutil.Is(t, s.reader.Collect(t.Context(), &collected), nil)
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				lines = append(lines, fmt.Sprintf("%s{%s} %d %s", m.Name, text(p.Attributes.ToSlice()...), p.Value, m.Unit))
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				lines = append(lines, fmt.Sprintf("%s{%s} %d in %g %s", m.Name, text(p.Attributes.ToSlice()...), p.Count, p.Sum, m.Unit))
			}
		}
	}
	slices.Sort(lines)
	return lines
}
