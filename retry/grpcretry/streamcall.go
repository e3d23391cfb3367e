package grpcretry

import (
	"context"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A streamCall is the [retry.Adapter] that gets one stream going.
type streamCall struct {
	rpc
	desc    *grpc.StreamDesc
	open    grpc.Streamer
	options retry.Option
	release context.CancelFunc // ends the call's context
	request any                // of a server stream; nil if the caller sent none
	onSent  func()             // hears each time that the request has been sent
}

// establish makes the attempts. It returns the last one's stream, if that was
// opened, and how the call ended if it has: io.EOF for a stream with no messages.
func (c *streamCall) establish() (grpc.ClientStream, error) {
	try, err := c.run(retry.Plan{Adapter: c}, c.options)
	last, sent := try.(*streamTry)
	if !sent {
		last = new(streamTry)
	}
	finish := func(err error) {
		c.wanted.answer(&last.results, err)
		c.release()
	}
	if err != nil {
		finish(err)
		return last.stream, err
	}
	last.end.then(finish)
	if last.empty {
		return last.stream, io.EOF
	}
	return last.stream, nil
}

// Route implements [retry.Adapter].
func (c *streamCall) Route(policy.Attempt, error) (retry.Try, []policy.Policy, error) {
	return &streamTry{call: c}, nil, nil
}

// A streamTry is one attempt to get a stream going.
type streamTry struct {
	results
	call   *streamCall
	stream grpc.ClientStream
	empty  bool // it ended well, with neither headers nor messages
	end    ending
}

// Send implements [retry.Try].
func (t *streamTry) Send(attempt context.Context) retry.Reply {
	c := t.call
	// The attempt's context may end when Send returns, and the stream must outlive it.
	ctx, cancel := context.WithCancel(withValues{c.ctx, context.WithoutCancel(attempt)})
	detach := context.AfterFunc(attempt, cancel)
	f := t.begin(c.numbered(ctx))
	if !detach() {
		f.err, f.committed = status.FromContextError(attempt.Err()).Err(), f.err == nil
	}
	if f.err == nil {
		return retry.Reply{Partial: c.desc.ClientStreams} // that a stream opens says little of the server
	}
	cancel()
	if t.stream != nil {
		for t.stream.RecvMsg(new(emptypb.Empty)) == nil { // grpc-go fills in the results as it gives the status
		}
	}
	return c.rules.verdict(c.ctx, f)
}

// begin opens the stream. For a server stream, it goes on to send the request
// and wait for the headers.
func (t *streamTry) begin(ctx context.Context) facts {
	c := t.call
	opts := append(slices.Clip(c.opts), grpc.OnFinish(t.end.happen))
	if len(c.wanted) > 0 {
		opts = append(opts, grpc.Header(&t.header), grpc.Trailer(&t.trailer), grpc.Peer(&t.peer))
	}
	stream, err := c.open(ctx, c.desc, c.conn, c.method, opts...)
	if err != nil {
		return facts{err: err, unsent: true}
	}
	if t.stream = stream; c.desc.ClientStreams {
		return facts{}
	}
	if c.request != nil {
		if err := stream.SendMsg(c.request); err != nil && err != io.EOF { // after io.EOF, RecvMsg has the status
			return facts{err: err}
		}
	}
	if err := stream.CloseSend(); err != nil {
		return facts{err: err}
	}
	c.onSent()
	if header, _ := stream.Header(); header != nil { // here too, RecvMsg has any error
		return facts{}
	}
	switch err = stream.RecvMsg(new(emptypb.Empty)); err {
	case io.EOF:
		t.empty = true
		return facts{}
	case nil:
		err = status.Error(codes.Internal, "grpcretry: a later interceptor gave a message with no headers")
	}
	return facts{err: err, trailer: stream.Trailer()}
}

// Cancel, Hold and Drop implement [retry.Try]. Streams are not raced, and an
// attempt that failed holds nothing.
func (*streamTry) Cancel() {}
func (*streamTry) Hold()   {}
func (*streamTry) Drop()   {}

// withValues is a context with the values of another, ahead of its own.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if v := c.values.Value(key); v != nil {
		return v
	}
	return c.Context.Value(key)
}

// An ending passes the end of a stream to a listener, whichever comes first.
type ending struct {
	mu       sync.Mutex
	happened bool
	err      error
	listener func(error)
}

func (e *ending) happen(err error) {
	e.mu.Lock()
	e.happened, e.err = true, err
	listener := e.listener
	e.mu.Unlock()
	if listener != nil {
		listener(err)
	}
}

func (e *ending) then(listener func(error)) {
	e.mu.Lock()
	e.listener = listener
	happened, err := e.happened, e.err
	e.mu.Unlock()
	if happened {
		listener(err)
	}
}
