package grpcretry_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func TestWhatIsRetriedAndWhen(t *testing.T) {
	type result struct {
		Code    codes.Code
		Waited  time.Duration
		Outcome policy.Outcome // of the first attempt
		Why     retry.Why
		Unsafe  bool
	}
	exhausted, write := fail(codes.ResourceExhausted), grpcretry.WithIdempotent()
	anything := grpcretry.WithRetry(retry.WithRetryIf(func(error) bool { return true }))
	for name, tt := range map[string]struct {
		first step
		opts  []grpcretry.Option // if nil, the method is idempotent
		want  result
	}{
		"unavailable":          {unavailable, nil, result{codes.OK, backedOff, policy.Failure, "", false}},
		"deadline exceeded":    {fail(codes.DeadlineExceeded), nil, result{codes.OK, backedOff, policy.Failure, "", false}},
		"not found":            {fail(codes.NotFound), nil, result{codes.NotFound, 0, policy.Answered, retry.WhyNotRetryable, false}},
		"aborted":              {retryInfo(codes.Aborted, time.Second), nil, result{codes.Aborted, 0, policy.Answered, retry.WhyNotRetryable, false}},
		"internal":             {fail(codes.Internal), nil, result{codes.Internal, 0, policy.Failure, retry.WhyNotRetryable, false}},
		"a chosen code":        {fail(codes.Internal), []grpcretry.Option{idempotent, grpcretry.WithCodes(codes.Internal)}, result{codes.OK, backedOff, policy.Failure, "", false}},
		"a code left out":      {unavailable, []grpcretry.Option{idempotent, grpcretry.WithCodes()}, result{codes.Unavailable, 0, policy.Failure, retry.WhyNotRetryable, false}},
		"exhausted, no delay":  {exhausted, nil, result{codes.ResourceExhausted, 0, policy.Throttled, retry.WhyNotRetryable, false}},
		"RetryInfo":            {retryInfo(codes.ResourceExhausted, 7*time.Second), nil, result{codes.OK, 7 * time.Second, policy.Throttled, "", false}},
		"RetryInfo too long":   {retryInfo(codes.Unavailable, time.Hour), nil, result{codes.Unavailable, 0, policy.Failure, "", false}},
		"pushback":             {pushback(exhausted, "2500"), nil, result{codes.OK, 2500 * ms, policy.Throttled, "", false}},
		"pushback comes first": {pushback(retryInfo(codes.Unavailable, time.Hour), "3000"), nil, result{codes.OK, 3 * time.Second, policy.Failure, "", false}},
		"zero pushback":        {pushback(exhausted, "0"), nil, result{codes.OK, 0, policy.Throttled, "", false}},
		"negative pushback":    {pushback(unavailable, "-1"), nil, result{codes.Unavailable, 0, policy.Failure, retry.WhyToldNotTo, false}},
		"malformed pushback":   {pushback(unavailable, "soon"), nil, result{codes.Unavailable, 0, policy.Failure, retry.WhyToldNotTo, false}},
		"repeated pushback":    {pushback(unavailable, "1", "2"), nil, result{codes.Unavailable, 0, policy.Failure, retry.WhyToldNotTo, false}},
		"after headers":        {then(header("a"), unavailable), nil, result{codes.Unavailable, 0, policy.Failure, grpcretry.WhyCommitted, false}},
		"a write":              {unavailable, []grpcretry.Option{write}, result{codes.Unavailable, 0, policy.Failure, retry.WhyUnsafe, true}},
		"a write, any error":   {unavailable, []grpcretry.Option{anything}, result{codes.Unavailable, 0, policy.Failure, retry.WhyUnsafe, true}},
		"a write, pushback":    {pushback(exhausted, "5"), []grpcretry.Option{write}, result{codes.ResourceExhausted, 0, policy.Throttled, retry.WhyUnsafe, false}},
		"a write, rejected":    {fail(codes.InvalidArgument), []grpcretry.Option{write}, result{codes.InvalidArgument, 0, policy.Answered, retry.WhyNotRetryable, false}},
	} {
		if tt.opts == nil {
			tt.opts = []grpcretry.Option{idempotent}
		}
		eachShape(t, name, func(t *testing.T, call shape) {
			var events []retry.Event
			s := serve(t, nil, tt.first, say("ok"))
			start := time.Now()
			_, err := call(s.connect(t, append([]grpcretry.Option{steady, record(&events)}, tt.opts...)...), t.Context())

			want := tt.want
			if want.Why == grpcretry.WhyCommitted && events[0].Stop == retry.Succeeded {
				want.Outcome, want.Why = policy.Success, "" // a stream's attempt ends with its headers
			}
			got := result{status.Code(err), time.Since(start).Round(ms), events[0].Outcome, events[0].Why, errors.Is(err, retry.ErrUnsafe)}
			testutil.Equal(t, "result", got, want)
			testutil.Equal(t, "resent", s.calls() == 2, err == nil)
		})
	}
}

func TestEnclosingLoopLearnsTheTruth(t *testing.T) {
	for name, tt := range map[string]struct {
		reply step
		opt   grpcretry.Option
		calls int
	}{
		"attempts do not multiply": {unavailable, idempotent, 4},
		"an answer stands":         {fail(codes.NotFound), idempotent, 1},
		"a write is not repeated":  {unavailable, steady, 1},
	} {
		eachShape(t, name, func(t *testing.T, call shape) {
			s := serve(t, nil, tt.reply)
			c := s.connect(t, tt.opt)
			_, _ = retry.Run(t.Context(), func(ctx context.Context) (string, error) { return call(c, ctx) })
			testutil.Equal(t, "calls", s.calls(), tt.calls)
		})
	}
}
