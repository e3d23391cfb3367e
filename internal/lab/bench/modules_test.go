package main

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
	"github.com/retrykit/retrykit/retry/otelretry"
	"github.com/retrykit/retrykit/retry/promretry"
)

// checked panics if there is an error.
func checked[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func BenchmarkGRPC(b *testing.B) {
	server, listener := grpc.NewServer(), checked(net.Listen("tcp", "127.0.0.1:0"))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	dial := func(opts ...grpc.DialOption) *grpc.ClientConn {
		conn := checked(grpc.NewClient("passthrough:///"+listener.Addr().String(), append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
		b.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	ctx, conn, req := b.Context(), dial(), &healthpb.HealthCheckRequest{}
	const method = healthpb.Health_Check_FullMethodName
	everyMethod := grpcretry.WithIdempotent("/")
	theirOpts := []middleware.CallOption{middleware.WithMax(4), middleware.WithBackoff(func(context.Context, uint) time.Duration { return 0 })}
	ours, theirs := grpcretry.New(everyMethod), middleware.UnaryClientInterceptor(theirOpts...)

	// alone times the interceptors with no gRPC beneath them.
	alone := func(b *testing.B, ours grpc.UnaryClientInterceptor, failures int) {
		down, calls := status.Error(codes.Unavailable, "down"), 0
		invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
			if calls++; calls%(failures+1) != 0 {
				return down
			}
			return nil
		}
		serial(b, lib{"retrykit", func() error { return ours(ctx, method, req, nil, conn, invoke) }},
			lib{"middleware", func() error { return theirs(ctx, method, req, nil, conn, invoke) }})
	}
	b.Run("Alone", func(b *testing.B) { alone(b, ours.Unary, 0) })
	b.Run("AloneThreeFailures", func(b *testing.B) {
		alone(b, grpcretry.New(everyMethod, grpcretry.WithHostPolicies(nil), grpcretry.WithRetry(retry.WithBackoff(backoff.Constant(0)))).Unary, 3)
	})

	// onLoopback times whole calls.
	onLoopback := func(b *testing.B, call func(healthpb.HealthClient) error) {
		through := func(opts ...grpc.DialOption) func() error {
			client := healthpb.NewHealthClient(dial(opts...))
			return func() error { return call(client) }
		}
		serial(b, lib{"retrykit", through(grpc.WithUnaryInterceptor(ours.Unary), grpc.WithStreamInterceptor(ours.Stream))},
			lib{"middleware", through(grpc.WithUnaryInterceptor(theirs), grpc.WithStreamInterceptor(middleware.StreamClientInterceptor(theirOpts...)))},
			lib{"grpcgo", through()})
	}
	b.Run("Unary", func(b *testing.B) {
		onLoopback(b, func(client healthpb.HealthClient) error { _, err := client.Check(ctx, req); return err })
	})
	b.Run("FirstMessage", func(b *testing.B) {
		onLoopback(b, func(client healthpb.HealthClient) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			_, err := checked(client.Watch(ctx, req)).Recv()
			return err
		})
	})
}

// BenchmarkTelemetry times a GET through httpx to a transport that answers at
// once. Each peer is an inner transport, so it reports attempts and not calls.
func BenchmarkTelemetry(b *testing.B) {
	answer := httpxtest.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Body: http.NoBody}, nil
	})
	req := newRequest(b.Context(), "GET", "http://shop.test/stock", nil)
	get := func(next http.RoundTripper, opts ...httpx.Option) func() error {
		transport := httpx.NewTransport(next, opts...)
		return func() error { return checked(transport.RoundTrip(req)).Body.Close() }
	}
	for name, sampler := range map[string]trace.Sampler{"OTelSampled": trace.AlwaysSample(), "OTelUnsampled": trace.NeverSample()} {
		traces, headers := trace.NewTracerProvider(trace.WithSampler(sampler)), propagation.TraceContext{}
		meters := metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()))
		b.Run(name, func(b *testing.B) {
			serial(b, lib{"bare", get(answer)},
				lib{"retrykit", get(answer, otelretry.HTTP(otelretry.WithTracerProvider(traces), otelretry.WithMeterProvider(meters), otelretry.WithPropagator(headers)))},
				lib{"otelhttp", get(otelhttp.NewTransport(answer, otelhttp.WithTracerProvider(traces), otelhttp.WithMeterProvider(meters), otelhttp.WithPropagators(headers)))})
		})
	}
	b.Run("Prometheus", func(b *testing.B) {
		requests := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "requests_total"}, []string{"code"})
		serial(b, lib{"bare", get(answer)},
			lib{"retrykit", get(answer, httpx.WithRetry(checked(promretry.New(prometheus.NewRegistry())).Option()))},
			lib{"promhttp", get(promhttp.InstrumentRoundTripperCounter(requests, answer))})
	})
}
