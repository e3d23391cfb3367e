package grpcretry

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

const pushbackKey = "grpc-retry-pushback-ms"

// WhyCommitted is the [retry.Event.Why] of a call that was not retried because
// its response headers had arrived.
const WhyCommitted retry.Why = "committed"

// rules says what may be retried for one method.
type rules struct {
	codes      []codes.Code
	idempotent bool
}

// facts is what is known of an attempt that failed.
type facts struct {
	err       error
	trailer   metadata.MD
	committed bool // response headers arrived
	unsent    bool // it is certain that no server saw it
}

// verdict tells the loop what to make of a failed attempt. ctx is the caller's.
func (r rules) verdict(ctx context.Context, f facts) retry.Reply {
	fail := newFailure(f.err)
	code := fail.status.Code()
	delay, asked := serverDelay(fail.status, f.trailer)
	transient := slices.Contains(r.codes, code) || code == codes.ResourceExhausted && asked // without a delay, it may be a message that is too large
	unsafe := !r.idempotent && !f.unsent
	fail.unknown = unsafe && (fail.outcome == policy.Failure || code == codes.Canceled)
	if transient {
		fail.delay = max(delay, 0)
	}

	var why retry.Why
	switch {
	case ctx.Err() != nil && !fail.unknown: // the loop will say that the call was cut short
	case delay < 0:
		why = retry.WhyToldNotTo
	case !transient:
		why = retry.WhyNotRetryable
	case f.committed:
		why = WhyCommitted
	case unsafe:
		why = retry.WhyUnsafe
	}
	if fail.retryable = why == ""; fail.retryable {
		return retry.Reply{Err: fail}
	}
	// retry.WithRetryIf cannot overrule Permanent. "Do not retry" stops new hedges, and not those that are running.
	return retry.Reply{Err: retry.Permanent(fail), Why: why, Yields: transient && why == retry.WhyToldNotTo}
}

// serverDelay returns the wait that the server asked for, if it did. It is
// negative for "do not retry", which is also gRPC's reading of a pushback that
// is malformed or repeated.
func serverDelay(s *status.Status, trailer metadata.MD) (delay time.Duration, asked bool) {
	if values := trailer[pushbackKey]; len(values) > 0 {
		ms, err := strconv.ParseInt(values[0], 10, 32)
		if err != nil || len(values) > 1 {
			return -1, true
		}
		return cmp.Or(time.Duration(ms)*time.Millisecond, 1), true // 0 means at once, and to the loop no hint
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return max(info.GetRetryDelay().AsDuration(), 0), true
		}
	}
	return 0, false
}

// A failure is an attempt's error, with what loops and policies ask of it.
type failure struct {
	error
	status    *status.Status
	outcome   policy.Outcome
	delay     time.Duration
	retryable bool
	unknown   bool // a call that is not idempotent may have been applied
}

// newFailure reads err as a server does a handler's error.
func newFailure(err error) *failure {
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	f := &failure{error: err, status: s, outcome: policy.Answered}
	switch s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Unknown, codes.Internal, codes.DataLoss:
		f.outcome = policy.Failure
	case codes.ResourceExhausted:
		f.outcome = policy.Throttled
	case codes.Canceled:
		f.outcome = policy.Abandoned
	}
	return f
}

func (f *failure) Unwrap() error              { return f.error }
func (f *failure) Is(target error) bool       { return f.unknown && target == retry.ErrUnsafe }
func (f *failure) GRPCStatus() *status.Status { return f.status }
func (f *failure) Outcome() policy.Outcome    { return f.outcome }
func (f *failure) RetryAfter() time.Duration  { return f.delay }
func (f *failure) Retryable() bool            { return f.retryable }
