package grpcretry

import (
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A failure is an attempt's error, with what the loop and the policies ask of it.
type failure struct {
	error
	outcome policy.Outcome
	delay   time.Duration
}

func (f *failure) Unwrap() error             { return f.error }
func (f *failure) Outcome() policy.Outcome   { return f.outcome }
func (f *failure) RetryAfter() time.Duration { return f.delay }

// classify turns the error of an attempt into the one that steers the loop.
func classify(err error, trailer metadata.MD, safe bool) error {
	s := status.Convert(err)
	delay, asked := serverDelay(s, trailer)
	f, transient := &failure{err, policy.Answered, 0}, false
	switch s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded:
		f.outcome, f.delay, transient = policy.Failure, delay, true
	case codes.ResourceExhausted: // with no delay, it may be a message that is too large
		f.outcome, f.delay, transient = policy.Throttled, delay, asked
	case codes.Unknown, codes.Internal, codes.DataLoss:
		f.outcome = policy.Failure
	}
	if !safe || !transient || delay < 0 {
		return retry.Permanent(f)
	}
	return f
}

// serverDelay returns the wait that the server asked for, if it did. It is
// negative for "do not retry", which is also gRPC's reading of a pushback that
// is malformed or repeated.
func serverDelay(s *status.Status, trailer metadata.MD) (delay time.Duration, asked bool) {
	if values := trailer.Get("grpc-retry-pushback-ms"); len(values) > 0 {
		ms, err := strconv.ParseInt(values[0], 10, 32)
		if err != nil || len(values) > 1 {
			return -1, true
		}
		return time.Duration(ms) * time.Millisecond, true
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return max(info.GetRetryDelay().AsDuration(), 0), true
		}
	}
	return 0, false
}
