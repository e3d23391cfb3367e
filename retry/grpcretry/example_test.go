package grpcretry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

// listen serves the health service on loopback, and returns its address.
func listen(server *grpc.Server) string {
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

// check calls the health service through retries.
func check(target string, retries *grpcretry.Interceptor) error {
	conn, err := grpc.NewClient(target,
		grpc.WithChainUnaryInterceptor(retries.Unary),
		grpc.WithChainStreamInterceptor(retries.Stream),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
	return err
}

// firstCall makes a server whose first call is answered by f.
func firstCall(f func(context.Context) error) *grpc.Server {
	var called atomic.Bool
	return grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if !called.Swap(true) {
			return nil, f(ctx)
		}
		return next(ctx, req)
	}))
}

func Example() {
	server := firstCall(func(context.Context) error { return status.Error(codes.Unavailable, "starting") })
	defer server.Stop()

	retries := grpcretry.New(
		grpcretry.WithIdempotent("/grpc.health.v1.Health/"),
		grpcretry.WithRetry(retry.WithObserver(func(_ context.Context, e retry.Event) { fmt.Println(e.Method, e.Stop) })),
	)
	fmt.Println(check(listen(server), retries))
	// Output:
	// /grpc.health.v1.Health/Check retrying
	// /grpc.health.v1.Health/Check succeeded
	// <nil>
}

func ExampleWithHedge() {
	server := firstCall(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	defer server.Stop()

	retries := grpcretry.New(grpcretry.WithIdempotent("/"), grpcretry.WithHedge(50*time.Millisecond))
	fmt.Println(check(listen(server), retries))
	// Output: <nil>
}

func ExampleUnaryServer() {
	maintenance := policy.NewBreaker()
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpcretry.UnaryServer(maintenance, policy.NewBulkhead(100, policy.WithSlotWait(0)))),
		grpc.ChainStreamInterceptor(grpcretry.StreamServer(maintenance)),
	)
	defer server.Stop()

	maintenance.ForceOpen()
	err := check(listen(server), grpcretry.New(grpcretry.WithIdempotent("/"), grpcretry.WithRetry(retry.WithMaxRetryAfter(0))))
	fmt.Println(status.Code(err), errors.Is(err, retry.ErrExhausted))
	// Output: Unavailable true
}
