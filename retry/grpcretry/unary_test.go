package grpcretry_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func TestHedging(t *testing.T) {
	type result struct {
		Text  string
		Code  codes.Code
		Calls int
		Took  time.Duration
	}
	answer := func(after time.Duration, text string) step { return then(sleep(after), header(text), say(text)) }
	for name, tt := range map[string]struct {
		opt   grpcretry.Option
		steps []step
		want  result
	}{
		"no need":           {idempotent, []step{answer(50*ms, "a")}, result{"a", codes.OK, 1, 50 * ms}},
		"the copy wins":     {idempotent, []step{answer(time.Hour, "a"), answer(50*ms, "b")}, result{"b", codes.OK, 2, 150 * ms}},
		"the original wins": {idempotent, []step{answer(200*ms, "a"), answer(time.Hour, "b")}, result{"a", codes.OK, 2, 200 * ms}},
		"a retry wins":      {idempotent, []step{unavailable, answer(0, "b")}, result{"b", codes.OK, 2, backedOff}},
		"a definite no":     {idempotent, []step{answer(time.Hour, "a"), fail(codes.NotFound)}, result{"", codes.NotFound, 2, 100 * ms}},
		"told not to retry": {idempotent, []step{answer(time.Second, "a"), pushback(unavailable, "-1")}, result{"a", codes.OK, 2, time.Second}},
		"a write":           {steady, []step{answer(time.Second, "a")}, result{"a", codes.OK, 1, time.Second}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, start := serve(t, nil, tt.steps...), time.Now()
			var headers metadata.MD
			text, err := s.connect(t, steady, grpcretry.WithHedge(100*ms), tt.opt).unary(t.Context(), grpc.Header(&headers))
			testutil.Equal(t, name, result{text, status.Code(err), s.calls(), time.Since(start)}, tt.want)
			if err == nil {
				testutil.Equal(t, name, headers["from"], []string{text})
			}
		})
	}
}

func TestHedgesThatEndTogetherShareNoReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, nil, then(sleep(ms), say("ok"))).connect(t, idempotent, grpcretry.WithHedge(1), grpcretry.WithHostPolicies(nil))
		for range 100 { // for the race detector
			text, err := c.unary(t.Context())
			testutil.Is(t, err, nil)
			testutil.Equal(t, "reply", text, "ok")
		}
	})
}

// success returns a function that makes a call with no gRPC beneath it.
func success(t testing.TB) func() {
	answer := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	retries := grpcretry.New(idempotent)
	conn := connect(t, "unused", retries).conn
	return func() { _ = retries.Unary(context.Background(), "/shop.Stock/Get", nil, nil, conn, answer) }
}

func TestSuccessAllocatesOnlyItsAttempt(t *testing.T) {
	testutil.Equal(t, "allocations", testing.AllocsPerRun(1000, success(t)), 1)
}

func BenchmarkUnary(b *testing.B) {
	call := success(b)
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
}
