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
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func guarded(policies ...policy.Policy) []grpc.ServerOption {
	return []grpc.ServerOption{grpc.UnaryInterceptor(grpcretry.UnaryServer(policies...)), grpc.StreamInterceptor(grpcretry.StreamServer(policies...))}
}

// forward is the step of a service that depends on next.
func forward(t *testing.T, next *service, call shape) step {
	c := next.connect(t, idempotent, steady, grpcretry.WithHostPolicies(nil))
	return func(ctx context.Context, send func(string)) error {
		text, err := call(c, ctx)
		if err == nil {
			send(text)
		}
		return err
	}
}

func TestThreeTiers(t *testing.T) {
	for name, tt := range map[string]struct {
		opts  []grpc.ServerOption
		steps []step // of the last tier
		code  codes.Code
		calls []int // that each tier gets
	}{
		"down, with no interceptors": {nil, []step{unavailable}, codes.Unavailable, []int{4, 16, 64}},
		"down":                       {guarded(), []step{unavailable}, codes.Unavailable, []int{1, 1, 4}},
		"a blip":                     {guarded(), []step{unavailable, say("ok")}, codes.OK, []int{1, 1, 2}},
	} {
		eachShape(t, name, func(t *testing.T, call shape) {
			back := serve(t, tt.opts, tt.steps...)
			middle := serve(t, tt.opts, forward(t, back, call))
			front := serve(t, tt.opts, forward(t, middle, call))
			_, err := call(front.connect(t, idempotent), t.Context())
			testutil.Equal(t, "code", status.Code(err), tt.code)
			testutil.Equal(t, "calls", []int{front.calls(), middle.calls(), back.calls()}, tt.calls)
		})
	}
}

func TestGrpcGosOwnRetriesObeyThePushback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gaveUp := func(ctx context.Context, _ func(string)) error {
			return retry.Do(ctx, func(ctx context.Context) error { return unavailable(ctx, nil) })
		}
		s := serve(t, guarded(), unavailable, gaveUp)
		_, err := connect(t, "service", grpcretry.New(), grpc.WithContextDialer(s.dial), grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy":
			{"maxAttempts": 5, "initialBackoff": "1s", "maxBackoff": "1s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)).unary(t.Context())
		testutil.Equal(t, "code", status.Code(err), codes.Unavailable)
		testutil.Equal(t, "calls", s.calls(), 2)
	})
}

func TestShedCallComesBackAfterThePushback(t *testing.T) {
	eachShape(t, "", func(t *testing.T, call shape) {
		s := serve(t, guarded(policy.NewBulkhead(1, policy.WithSlotWait(0))), sleep(500*ms), say("ok"))
		c, start := s.connect(t, idempotent, steady), time.Now()
		go func() { _, _ = call(c, t.Context()) }()
		synctest.Wait()
		text, err := call(c, t.Context())
		testutil.Is(t, err, nil)
		testutil.Equal(t, "reply", text, "ok")
		testutil.Equal(t, "took", time.Since(start), time.Second)
	})
}

func TestServersPoliciesReadTheCode(t *testing.T) {
	eachShape(t, "", func(t *testing.T, call shape) {
		s := serve(t, guarded(policy.NewBreaker(policy.WithFailures(2))), fail(codes.NotFound), fail(codes.NotFound), fail(codes.Internal))
		c := s.connect(t)
		var got []codes.Code
		var trailers metadata.MD
		for range 5 {
			_, err := call(c, t.Context(), grpc.Trailer(&trailers))
			got = append(got, status.Code(err))
		}
		testutil.Equal(t, "codes", got, []codes.Code{codes.NotFound, codes.NotFound, codes.Internal, codes.Internal, codes.Unavailable})
		testutil.Equal(t, "pushback", trailers["grpc-retry-pushback-ms"], []string{"10000"})
	})
}
