package grpcretry

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// shedWait is the pushback after a refusal that does not say how long it will
// last. It is long enough for a queue of ordinary calls to drain.
const shedWait = time.Second

// UnaryServer returns an interceptor that does two things for a server.
//
// It keeps retries from multiplying along a chain of services. When a handler
// fails after a call made with its context has given up retrying, or was itself
// told not to retry, the reply's pushback says "do not retry". That call may be
// any of retrykit's, such as an HTTP request. The handler's own failures are
// left for the client to retry.
//
// And it sheds load: each call passes through the policies, such as a
// [policy.Limiter], and one that they refuse gets Unavailable with a pushback of
// a second, or of what remains of a breaker's cooldown.
func UnaryServer(policies ...policy.Policy) grpc.UnaryServerInterceptor {
	g := newGuard(policies)
	return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
		err = g.serve(ctx, func(ctx context.Context) (err error) {
			reply, err = handler(ctx, req)
			return err
		})
		return reply, err
	}
}

// StreamServer is [UnaryServer] for streams. A stream holds its place in the
// policies until it ends, so give streams that last long a [policy.Bulkhead] of
// their own, and not a limiter, which would take them for slow calls.
func StreamServer(policies ...policy.Policy) grpc.StreamServerInterceptor {
	g := newGuard(policies)
	return func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return g.serve(stream.Context(), func(ctx context.Context) error { return handler(server, scopedStream{stream, ctx}) })
	}
}

type scopedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s scopedStream) Context() context.Context { return s.ctx }

// A guard runs handlers once each, through its policies.
type guard struct{ options retry.Option }

func newGuard(policies []policy.Policy) guard {
	require(!slices.Contains(policies, nil), "a policy must not be nil")
	g := guard{retry.Options(retry.WithMaxAttempts(1))}
	if len(policies) > 0 {
		g.options = retry.Options(g.options, retry.WithPolicy(policies...))
	}
	return g
}

func (g guard) serve(ctx context.Context, handle func(context.Context) error) (err error) {
	scope := retry.NewScope(ctx)
	admitted := false
	refusal := retry.Do(ctx, func(context.Context) error {
		admitted = true
		if err = handle(scope); err != nil {
			return newFailure(err) // so that the policies read its code
		}
		return nil
	}, g.options)
	switch {
	case !admitted:
		wait := shedWait
		if open, ok := errors.AsType[*policy.OpenError](refusal); ok {
			wait = max(wait, open.Left)
		}
		pushBack(ctx, wait.Milliseconds())
		return statusOf(ctx, refusal).Err()
	case err != nil && scope.GaveUp():
		pushBack(ctx, -1)
	}
	return err
}

func pushBack(ctx context.Context, ms int64) {
	// It fails only if the client has gone.
	_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, strconv.FormatInt(ms, 10)))
}
