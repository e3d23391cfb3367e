package grpcretry_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func TestMain(m *testing.M) { testutil.Main(m) }

const (
	ms        = time.Millisecond
	backedOff = 10 * ms
)

var (
	idempotent = grpcretry.WithIdempotent("/")
	steady     = grpcretry.WithRetry(retry.WithBackoff(backoff.Constant(backedOff)), retry.WithRand(func() float64 { return 0 }))
)

// A step is how a service handles one call. Each text that it sends is a
// message of a stream, and the last is the reply to a unary call.
type step func(ctx context.Context, send func(string)) error

func say(texts ...string) step {
	return func(_ context.Context, send func(string)) error {
		for _, text := range texts {
			send(text)
		}
		return nil
	}
}

func fail(code codes.Code) step {
	return func(context.Context, func(string)) error { return status.Error(code, "no") }
}

func retryInfo(code codes.Code, delay time.Duration) step {
	return func(context.Context, func(string)) error {
		s, _ := status.New(code, "no").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
		return s.Err()
	}
}

func trailer(key string, values ...string) step {
	return func(ctx context.Context, _ func(string)) error { return grpc.SetTrailer(ctx, metadata.MD{key: values}) }
}

func pushback(next step, ms ...string) step {
	return then(trailer("grpc-retry-pushback-ms", ms...), next)
}

func header(value string) step {
	return func(ctx context.Context, _ func(string)) error {
		return grpc.SendHeader(ctx, metadata.Pairs("from", value))
	}
}

func sleep(d time.Duration) step {
	return func(ctx context.Context, _ func(string)) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

func then(steps ...step) step {
	return func(ctx context.Context, send func(string)) error {
		for _, s := range steps {
			if err := s(ctx, send); err != nil {
				return err
			}
		}
		return nil
	}
}

var unavailable = fail(codes.Unavailable)

// A service is a grpc-go server that takes its steps in turn, and repeats the last.
type service struct {
	pb.UnimplementedTestServiceServer
	steps []step
	dial  func(context.Context, string) (net.Conn, error)

	mu       sync.Mutex
	received []metadata.MD
}

// serve starts a service in memory, so that it can run in a synctest bubble.
func serve(t testing.TB, opts []grpc.ServerOption, steps ...step) *service {
	listener := bufconn.Listen(1 << 16)
	s := &service{steps: steps, dial: func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }}
	s.start(t, listener, opts...)
	return s
}

func (s *service) start(t testing.TB, listener net.Listener, opts ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(opts...)
	pb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server
}

func (s *service) handle(ctx context.Context, send func(string)) error {
	md, _ := metadata.FromIncomingContext(ctx)
	s.mu.Lock()
	next := s.steps[min(len(s.received), len(s.steps)-1)]
	s.received = append(s.received, md)
	s.mu.Unlock()
	return next(ctx, send)
}

func (s *service) calls() int { return len(s.headers("")) }

// headers returns the values of one header in each call so far.
func (s *service) headers(key string) (values [][]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, md := range s.received {
		values = append(values, slices.Clone(md[key]))
	}
	return values
}

func (s *service) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	var reply pb.SimpleResponse
	return &reply, s.handle(ctx, func(text string) { reply.Username = text })
}

func (s *service) StreamingOutputCall(req *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	if string(req.GetPayload().GetBody()) != "request" {
		return status.Error(codes.InvalidArgument, "the request was damaged")
	}
	return s.handle(stream.Context(), func(text string) {
		_ = stream.Send(&pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: []byte(text)}})
	})
}

func (s *service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	return s.StreamingOutputCall(req, stream)
}

// A client makes calls through an interceptor.
type client struct {
	pb.TestServiceClient
	conn *grpc.ClientConn
}

func (s *service) connect(t testing.TB, opts ...grpcretry.Option) client {
	return connect(t, "service", grpcretry.New(opts...), grpc.WithContextDialer(s.dial))
}

func connect(t testing.TB, address string, retries *grpcretry.Interceptor, opts ...grpc.DialOption) client {
	conn, err := grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(retries.Unary), grpc.WithChainStreamInterceptor(retries.Stream)}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return client{pb.NewTestServiceClient(conn), conn}
}

// A shape makes one whole call, and returns the texts that it got.
type shape func(c client, ctx context.Context, opts ...grpc.CallOption) (string, error)

var shapes = map[string]shape{"unary": client.unary, "stream": client.stream}

var request = &pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte("request")}}

func (c client) unary(ctx context.Context, opts ...grpc.CallOption) (string, error) {
	reply, err := c.UnaryCall(ctx, &pb.SimpleRequest{}, opts...)
	return reply.GetUsername(), err
}

func (c client) stream(ctx context.Context, opts ...grpc.CallOption) (string, error) {
	stream, err := c.StreamingOutputCall(ctx, request, opts...)
	if err != nil {
		return "", err
	}
	return readAll(stream.Recv)
}

func (c client) duplex(ctx context.Context, opts ...grpc.CallOption) (string, error) {
	stream, err := c.FullDuplexCall(ctx, opts...)
	if err != nil {
		return "", err
	}
	_ = stream.Send(request) // Recv has any error
	return readAll(stream.Recv)
}

func readAll(recv func() (*pb.StreamingOutputCallResponse, error)) (texts string, err error) {
	for {
		message, err := recv()
		if err == io.EOF {
			return texts, nil
		} else if err != nil {
			return texts, err
		}
		texts += string(message.GetPayload().GetBody())
	}
}

// eachShape runs f in a bubble for a unary call, and in another for a server stream.
func eachShape(t *testing.T, name string, f func(*testing.T, shape)) {
	for kind, call := range shapes {
		t.Run(name+"/"+kind, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { f(t, call) }) })
	}
}

// record returns an option that appends each event to events.
func record(events *[]retry.Event) grpcretry.Option {
	return grpcretry.WithRetry(retry.WithObserver(func(_ context.Context, e retry.Event) { *events = append(*events, e) }))
}
