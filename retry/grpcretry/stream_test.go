package grpcretry_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func TestStreamIsRetriedUntilItsFirstMessage(t *testing.T) {
	type result struct {
		Text  string
		Code  codes.Code
		Calls int
	}
	for name, tt := range map[string]struct {
		steps []step
		want  result
	}{
		"before":             {[]step{unavailable, say("a", "b")}, result{"ab", codes.OK, 2}},
		"after":              {[]step{then(say("a"), unavailable), say("a", "b")}, result{"a", codes.Unavailable, 1}},
		"empty":              {[]step{unavailable, say()}, result{"", codes.OK, 2}},
		"beyond time limits": {[]step{then(say("a"), sleep(time.Hour), say("b"))}, result{"ab", codes.OK, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, nil, tt.steps...)
			limits := grpcretry.WithRetry(retry.WithAttemptTimeout(time.Second), retry.WithMaxElapsed(time.Minute))
			text, err := s.connect(t, idempotent, limits).stream(t.Context())
			testutil.Equal(t, name, result{text, status.Code(err), s.calls()}, tt.want)
		})
	}
}

func TestStreamBeginsBeforeItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, nil, unavailable, then(sleep(time.Minute), header("b"), trailer("n", "2"), say("a")))
		start := time.Now()
		stream, err := s.connect(t, idempotent, steady).StreamingOutputCall(t.Context(), request)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "time to open", time.Since(start), 0)
		early := stream.Context()
		time.Sleep(time.Second)
		testutil.Equal(t, "calls", s.calls(), 2)
		testutil.Equal(t, "early trailer", len(stream.Trailer()), 0)

		headers, err := stream.Header()
		testutil.Is(t, err, nil)
		testutil.Equal(t, "header", headers["from"], []string{"b"})
		_, known := peer.FromContext(stream.Context())
		testutil.Equal(t, "the peer is known", known, true)
		testutil.Is(t, early.Err(), nil)
		testutil.Equal(t, "a second request", status.Code(stream.SendMsg(request)), codes.Internal)

		text, err := readAll(stream.Recv)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "text", text, "a")
		testutil.Equal(t, "trailer", stream.Trailer()["n"], []string{"2"})
		testutil.Is(t, early.Err(), context.Canceled)
	})
}

func TestCancellingAStreamReachesTheServer(t *testing.T) {
	for _, first := range []step{say(), say("a")} {
		synctest.Test(t, func(t *testing.T) {
			left := false
			s := serve(t, nil, then(first, func(ctx context.Context, _ func(string)) error { <-ctx.Done(); left = true; return nil }))
			ctx, cancel := context.WithCancel(t.Context())
			_, err := s.connect(t, idempotent).StreamingOutputCall(ctx, request)
			testutil.Is(t, err, nil)
			synctest.Wait()
			cancel()
			synctest.Wait()
			testutil.Equal(t, "the handler has left", left, true)
		})
	}
}

func TestStreamThatIsNeverSentEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stream, err := serve(t, nil, say("a")).connect(t).conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, pb.TestService_StreamingOutputCall_FullMethodName)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "code", status.Code(stream.RecvMsg(nil)), codes.DeadlineExceeded)
		headers, err := stream.Header()
		testutil.Is(t, err, nil)
		testutil.Equal(t, "headers", len(headers), 0)
	})
}

func TestPanicInAStreamsLoopReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, nil, unavailable).connect(t, idempotent, grpcretry.WithRetry(retry.WithObserver(func(context.Context, retry.Event) { panic("oops") })))
		testutil.Equal(t, "panic", testutil.Panic(func() { _, _ = c.stream(t.Context()) }), "oops")
	})
}

func TestDuplexStreamIsNotResent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, nil, unavailable, say("a"))
		_, err := s.connect(t, idempotent).duplex(t.Context())
		testutil.Equal(t, "code", status.Code(err), codes.Unavailable)
		testutil.Equal(t, "calls", s.calls(), 1)
	})
}

func TestStreamResendsItsRequestAsItWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, nil, unavailable, say("a"))
		reused := &pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte("request")}}
		stream, err := s.connect(t, idempotent, steady).StreamingOutputCall(t.Context(), reused)
		testutil.Is(t, err, nil)
		reused.Payload.Body = []byte("for the next stream")
		text, err := readAll(stream.Recv)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "text", text, "a")
	})
}
