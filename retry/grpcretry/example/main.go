// This program calls a gRPC server of its own, which sheds the first call, and
// logs the retry.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func main() {
	var warm atomic.Bool
	warmUp := policy.Gate(func(context.Context) error {
		if !warm.Swap(true) {
			return errors.New("warming up")
		}
		return nil
	})
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(grpcretry.UnaryServer(warmUp)))
	defer server.Stop()
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	go func() { _ = server.Serve(listener) }() // until Stop
	target := listener.Addr().String()

	retries := grpcretry.New(
		grpcretry.WithIdempotent("/grpc.health.v1.Health/"),
		grpcretry.WithRetry(retry.WithLogger(slog.Default())),
	)
	conn, err := grpc.NewClient(target,
		grpc.WithChainUnaryInterceptor(retries.Unary),
		grpc.WithChainStreamInterceptor(retries.Stream),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	reply, err := healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(reply.GetStatus())
}
