package grpcretry_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/grpcretry"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A reply is how the server fails one call.
type reply func(context.Context) error

func fail(code codes.Code) reply {
	return func(context.Context) error { return status.Error(code, "no") }
}

func retryInfo(code codes.Code, delay time.Duration) reply {
	return func(context.Context) error {
		return must(status.New(code, "no").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})).Err()
	}
}

func pushback(r reply, ms ...string) reply {
	return func(ctx context.Context) error {
		if err := grpc.SetTrailer(ctx, metadata.MD{"grpc-retry-pushback-ms": ms}); err != nil {
			return err
		}
		return r(ctx)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

// A service gives its replies in turn, and then succeeds.
type service struct {
	health.UnimplementedHealthServer
	replies []reply
	calls   atomic.Int32
	server  *grpc.Server
	conn    *grpc.ClientConn
}

func (s *service) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if n := int(s.calls.Add(1)); n <= len(s.replies) {
		return nil, s.replies[n-1](ctx)
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
}

// serve starts a service on loopback, and connects to it through interceptor.
func serve(interceptor grpc.UnaryClientInterceptor, replies ...reply) *service {
	s := &service{replies: replies, server: grpc.NewServer()}
	health.RegisterHealthServer(s.server, s)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = s.server.Serve(listener) }()
	s.conn = must(grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(interceptor)))
	return s
}

func (s *service) close() {
	_ = s.conn.Close()
	s.server.Stop()
}

func (s *service) ask(ctx context.Context, opts ...grpc.CallOption) error {
	_, err := health.NewHealthClient(s.conn).Check(ctx, &health.HealthCheckRequest{}, opts...)
	return err
}

func always(string) bool { return true }

func ExampleUnary() {
	safe := func(method string) bool {
		return method == health.Health_Check_FullMethodName || grpcretry.Idempotent(method)
	}
	interceptor := grpcretry.Unary(safe, retry.WithPolicy(policy.NewBudget()), retry.WithClock(clock.NewAuto()))

	s := serve(interceptor, fail(codes.NotFound), fail(codes.Unavailable), retryInfo(codes.ResourceExhausted, time.Second))
	defer s.close()
	for range 2 {
		err := s.ask(context.Background())
		fmt.Println(status.Code(err), s.calls.Load())
	}
	// Output:
	// NotFound 1
	// OK 4
}

func TestWhatIsRetriedAndWhen(t *testing.T) {
	const backedOff = time.Millisecond
	type result struct {
		Code    codes.Code
		Calls   int32
		Waited  time.Duration
		Outcome policy.Outcome // of the first attempt
	}
	unavailable, exhausted := fail(codes.Unavailable), fail(codes.ResourceExhausted)
	for name, tt := range map[string]struct {
		reply  reply
		unsafe bool
		want   result
	}{
		"unavailable":          {unavailable, false, result{codes.OK, 2, backedOff, policy.Failure}},
		"deadline exceeded":    {fail(codes.DeadlineExceeded), false, result{codes.OK, 2, backedOff, policy.Failure}},
		"not found":            {fail(codes.NotFound), false, result{codes.NotFound, 1, 0, policy.Answered}},
		"aborted":              {retryInfo(codes.Aborted, time.Second), false, result{codes.Aborted, 1, 0, policy.Answered}},
		"internal":             {fail(codes.Internal), false, result{codes.Internal, 1, 0, policy.Failure}},
		"exhausted, no delay":  {exhausted, false, result{codes.ResourceExhausted, 1, 0, policy.Throttled}},
		"RetryInfo":            {retryInfo(codes.ResourceExhausted, 7*time.Second), false, result{codes.OK, 2, 7 * time.Second, policy.Throttled}},
		"RetryInfo too long":   {retryInfo(codes.Unavailable, time.Hour), false, result{codes.Unavailable, 1, 0, policy.Failure}},
		"pushback":             {pushback(exhausted, "2500"), false, result{codes.OK, 2, 2500 * time.Millisecond, policy.Throttled}},
		"pushback comes first": {pushback(retryInfo(codes.Unavailable, time.Hour), "3000"), false, result{codes.OK, 2, 3 * time.Second, policy.Failure}},
		"zero pushback":        {pushback(exhausted, "0"), false, result{codes.OK, 2, backedOff, policy.Throttled}},
		"negative pushback":    {pushback(unavailable, "-1"), false, result{codes.Unavailable, 1, 0, policy.Failure}},
		"malformed pushback":   {pushback(unavailable, "soon"), false, result{codes.Unavailable, 1, 0, policy.Failure}},
		"repeated pushback":    {pushback(unavailable, "1", "2"), false, result{codes.Unavailable, 1, 0, policy.Failure}},
		"unsafe":               {unavailable, true, result{codes.Unavailable, 1, 0, policy.Failure}},
		"unsafe, pushback":     {pushback(exhausted, "5"), true, result{codes.ResourceExhausted, 1, 0, policy.Throttled}},
	} {
		t.Run(name, func(t *testing.T) {
			fake := clock.NewAuto()
			start := fake.Now()
			var outcomes []policy.Outcome
			s := serve(grpcretry.Unary(func(string) bool { return !tt.unsafe },
				retry.WithClock(fake), retry.WithRand(func() float64 { return 0 }), retry.WithBackoff(backoff.Constant(backedOff)),
				retry.WithObserver(func(_ context.Context, e retry.Event) { outcomes = append(outcomes, e.Outcome) }),
			), tt.reply)
			defer s.close()

			err := s.ask(t.Context())

			rig.Equal(t, "result", tt.want, result{status.Code(err), s.calls.Load(), fake.Now().Sub(start), outcomes[0]})
		})
	}
}

func TestGivingUpKeepsTheServersStatusAndTrailer(t *testing.T) {
	last := retryInfo(codes.ResourceExhausted, time.Second)
	s := serve(grpcretry.Unary(always, retry.WithMaxAttempts(2), retry.WithClock(clock.NewAuto())),
		fail(codes.Unavailable), pushback(last, "9"))
	defer s.close()

	var trailer metadata.MD
	err := s.ask(t.Context(), grpc.Trailer(&trailer))

	rig.ErrorIs(t, err, retry.ErrExhausted)
	rig.Equal(t, "status", status.Convert(last(t.Context())).Proto(), status.Convert(err).Proto(), protocmp.Transform())
	rig.Equal(t, "trailer", []string{"9"}, trailer.Get("grpc-retry-pushback-ms"))
}

func TestHungAttemptIsRetried(t *testing.T) {
	fake := clock.NewAuto()
	s := serve(grpcretry.Unary(always, retry.WithClock(fake), retry.WithAttemptTimeout(time.Minute)),
		func(ctx context.Context) error {
			fake.Advance(time.Minute)
			<-ctx.Done()
			return ctx.Err()
		})
	defer s.close()

	rig.Must(t, s.ask(t.Context()))
	rig.Equal(t, "calls", 2, s.calls.Load())
}

func TestCodeWhenTheClientEndsTheCall(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	defer cancel()
	expired, release := context.WithTimeout(t.Context(), 0)
	defer release()
	for _, tt := range []struct {
		ctx    context.Context
		option retry.Option
		err    error
		code   codes.Code
	}{
		{canceled, retry.WithObserver(func(context.Context, retry.Event) { cancel() }), context.Canceled, codes.Canceled},
		{expired, retry.Option{}, context.DeadlineExceeded, codes.DeadlineExceeded},
		{t.Context(), retry.WithPolicy(policy.Gate(func(context.Context) error { return policy.ErrOpen })), policy.ErrOpen, codes.Unavailable},
		{t.Context(), retry.WithMaxAttempts(0), retry.ErrInvalidOption, codes.Internal},
	} {
		s := serve(grpcretry.Unary(always, tt.option), fail(codes.Unavailable))
		err := s.ask(tt.ctx)
		s.close()

		rig.ErrorIs(t, err, tt.err)
		rig.Equal(t, "code", tt.code, status.Code(err))
	}
}

// This registers a service as its generated code would.
func init() {
	const empty = `input_type: ".shop.Empty" output_type: ".shop.Empty"`
	var file descriptorpb.FileDescriptorProto
	must(0, prototext.Unmarshal([]byte(`name: "shop.proto" package: "shop" message_type {name: "Empty"}
		service {
			name: "Stock"
			method {name: "Get" `+empty+` options {idempotency_level: NO_SIDE_EFFECTS}}
			method {name: "Set" `+empty+` options {idempotency_level: IDEMPOTENT}}
			method {name: "Add" `+empty+`}
		}`), &file))
	must(0, protoregistry.GlobalFiles.RegisterFile(must(protodesc.NewFile(&file, nil))))
}

func TestIdempotent(t *testing.T) {
	for method, want := range map[string]bool{
		"/shop.Stock/Get": true, "/shop.Stock/Set": true,
		"/shop.Stock/Add": false, "/shop.Stock/Missing": false, "/shop.Stock": false, "": false,
	} {
		rig.Equal(t, method, want, grpcretry.Idempotent(method))
	}
}
