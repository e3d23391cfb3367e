package grpcretry

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

const previousAttemptsKey = "grpc-previous-rpc-attempts"

// An rpc is what the adapters for unary calls and for streams have in common.
type rpc struct {
	ctx      context.Context
	conn     *grpc.ClientConn
	method   string
	opts     []grpc.CallOption // for every attempt
	wanted   wanted            // of the last one only
	policies []policy.Policy
	rules    rules

	call retry.Call
	sent atomic.Int64 // attempts so far
}

// Label implements [retry.Adapter].
func (r *rpc) Label(e retry.Event, _ retry.Try) retry.Event {
	e.Method, e.Host = r.method, r.conn.Target()
	return e
}

// run retries the call. It returns the attempt that is its answer, if any was
// sent, and an error that has a status.
func (r *rpc) run(plan retry.Plan, opts retry.Option) (retry.Try, error) {
	plan.Path, plan.Policies = r.method, r.policies
	try, err := r.call.Run(r.ctx, plan, opts)
	if _, bare := err.(*failure); bare || err == nil { //nolint:errorlint // A wrapped one would lose its message.
		return try, err
	}
	return try, &statusError{err, statusOf(r.ctx, err)}
}

// numbered counts an attempt, and returns the context that tells the server how
// many came before it.
func (r *rpc) numbered(ctx context.Context) context.Context {
	previous := r.sent.Add(1) - 1
	if previous == 0 {
		return ctx
	}
	md, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		md = metadata.MD{}
	}
	md.Set(previousAttemptsKey, strconv.FormatInt(previous, 10))
	return metadata.NewOutgoingContext(ctx, md)
}

// A statusError is an error of the loop, with a status for status.Code to find.
type statusError struct {
	error
	status *status.Status
}

func (e *statusError) Unwrap() error              { return e.error }
func (e *statusError) GRPCStatus() *status.Status { return e.status }

// statusOf returns the status of a call that the loop ended with err.
func statusOf(ctx context.Context, err error) *status.Status {
	if ended := ctx.Err(); ended != nil && errors.Is(err, ended) {
		return status.FromContextError(ended)
	}
	if last, ok := errors.AsType[*failure](err); ok {
		return last.status
	}
	code := codes.Unavailable
	if gaveUp, ok := errors.AsType[*retry.Error](err); !ok {
		code = codes.Internal // a bad option
	} else if gaveUp.Timeout() {
		code = codes.DeadlineExceeded
	}
	return status.New(code, err.Error())
}
