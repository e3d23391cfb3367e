// Package grpcretry retries unary gRPC calls.
package grpcretry

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retrykit/retrykit/retry"
)

// Unary returns an interceptor that retries the methods that safe accepts,
// given names such as "/shop.Stock/Get". Any other method gets one attempt,
// still through the policies: even Unavailable does not prove that the server
// did nothing. Events are named for the method.
//
// An error has the status of the last attempt, or Canceled or DeadlineExceeded
// if the caller's context ended, or Unavailable if a policy allowed no attempt.
func Unary(safe func(method string) bool, opts ...retry.Option) grpc.UnaryClientInterceptor {
	bundle := retry.Options(opts...)
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		err := retry.Do(ctx, func(ctx context.Context) error {
			var trailer metadata.MD
			err := invoke(ctx, method, req, reply, conn, append([]grpc.CallOption{grpc.Trailer(&trailer)}, callOpts...)...)
			if err == nil {
				return nil
			}
			return classify(err, trailer, safe(method))
		}, retry.WithName(method), bundle)
		if err == nil {
			return nil
		}
		return &callError{err, statusOf(ctx, err)}
	}
}

// Idempotent reports whether a method's definition has the option
// idempotency_level, as IDEMPOTENT or NO_SIDE_EFFECTS. Pass it to [Unary].
func Idempotent(method string) bool {
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return false
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// A callError is the loop's error, with a status for status.Code to find.
type callError struct {
	error
	status *status.Status
}

func (e *callError) Unwrap() error              { return e.error }
func (e *callError) GRPCStatus() *status.Status { return e.status }

func statusOf(ctx context.Context, err error) *status.Status {
	switch last, ran := errors.AsType[*failure](err); {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return status.FromContextError(ctx.Err())
	case ran:
		return status.Convert(last.error)
	case errors.Is(err, retry.ErrInvalidOption):
		return status.New(codes.Internal, err.Error())
	}
	return status.New(codes.Unavailable, err.Error())
}
