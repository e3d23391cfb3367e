package grpcretry

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Stream is a [grpc.StreamClientInterceptor]. It retries a server stream until
// its response headers arrive, which is with its first message unless the server
// sends them sooner. A stream on which the client sends many messages is retried
// only until it is open, before any is sent.
//
// That much is the attempt: policies and time limits of the loop have no hold on
// the rest of the stream. Streams are not hedged.
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, cancel := context.WithCancel(ctx)
	c := &streamCall{desc: desc, open: open, options: i.retry, release: cancel}
	i.prepare(ctx, &c.rpc, conn, method, opts)
	if desc.ClientStreams {
		stream, err := c.establish()
		if err != nil {
			return nil, err
		}
		return stream, nil
	}
	s := &serverStream{call: c, sent: make(chan struct{}), settled: make(chan struct{})}
	c.onSent = sync.OnceFunc(func() { close(s.sent) })
	return s, nil
}

// A serverStream stands for a stream with one request while its attempts are
// made. They run on a goroutine, since a caller expects its request to be on
// its way before it asks for the first message.
type serverStream struct {
	call    *streamCall
	started sync.Once
	sent    chan struct{} // closed when an attempt has sent the request
	settled chan struct{} // closed when the fields below are set

	stream   grpc.ClientStream // nil if no attempt opened one
	err      error             // how the stream ended, if it did so without headers
	panicked any
}

// start begins the attempts, and reports whether they had not begun already.
func (s *serverStream) start(request any) (first bool) {
	s.started.Do(func() {
		if message, ok := request.(proto.Message); ok {
			request = proto.Clone(message) // the caller may reuse it while a retry waits
		}
		first, s.call.request = true, request
		go func() {
			defer close(s.settled)
			defer func() { s.panicked = recover() }()
			s.stream, s.err = s.call.establish()
		}()
	})
	return first
}

// await waits until the attempts are over, and reports whether one opened a
// stream. If the context ends before they begin, they begin only to say so.
func (s *serverStream) await() bool {
	select {
	case <-s.settled:
	case <-s.call.ctx.Done():
		s.start(nil)
		<-s.settled
	}
	if s.panicked != nil {
		panic(s.panicked)
	}
	return s.stream != nil
}

// SendMsg returns once the request has been sent, or never will be.
func (s *serverStream) SendMsg(m any) error {
	if !s.start(m) {
		return status.Error(codes.Internal, "grpcretry: a server stream takes one request, before CloseSend")
	}
	select {
	case <-s.sent:
	case <-s.settled:
	}
	if isClosed(s.sent) {
		return nil // RecvMsg has the status
	}
	s.await()
	return s.err
}

func (s *serverStream) CloseSend() error {
	s.start(nil)
	return nil
}

func (s *serverStream) RecvMsg(m any) error {
	if s.await(); s.err != nil {
		return s.err
	}
	return s.stream.RecvMsg(m)
}

func (s *serverStream) Header() (metadata.MD, error) {
	if !s.await() {
		return nil, nil // as in grpc-go, RecvMsg has the status
	}
	return s.stream.Header()
}

func (s *serverStream) Trailer() metadata.MD {
	if stream := s.current(); stream != nil {
		return stream.Trailer()
	}
	return nil
}

// Context returns a context that ends with the stream. It has the peer once
// Header or RecvMsg has returned.
func (s *serverStream) Context() context.Context {
	if stream := s.current(); stream != nil {
		return stream.Context()
	}
	return s.call.ctx
}

// current returns the stream, if the attempts are over and one opened it.
func (s *serverStream) current() grpc.ClientStream {
	if isClosed(s.settled) {
		return s.stream
	}
	return nil
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
