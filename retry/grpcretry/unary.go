package grpcretry

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// Unary is a [grpc.UnaryClientInterceptor]. Interceptors that are listed after
// it see each attempt. The call options Header, Trailer, Peer and OnFinish tell
// of the attempt whose result is returned.
func (i *Interceptor) Unary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	c := spareCalls.Get().(*unaryCall)
	c.req, c.reply, c.invoke = req, reply, invoke
	i.prepare(ctx, &c.rpc, conn, method, opts)
	plan := retry.Plan{Adapter: c}
	message, isProto := reply.(proto.Message)
	if i.hedge > 0 && isProto && c.rules.idempotent {
		plan.Hedge, c.replyType = i.hedge, message.ProtoReflect().Type()
	}

	try, err := c.run(plan, i.retry)
	last, sent := try.(*unaryTry)
	if !sent {
		last = new(unaryTry)
	}
	if err == nil && last.copy != nil {
		proto.Reset(message)
		proto.Merge(message, last.copy)
	}
	c.wanted.answer(&last.results, err)
	if plan.Hedge == 0 { // a hedge's timer may still be firing
		*c = unaryCall{}
		spareCalls.Put(c)
	}
	return err
}

// spareCalls saves each call most of its memory. Attempts are not reused: a
// later interceptor may keep their call options, which point into them.
var spareCalls = sync.Pool{New: func() any { return new(unaryCall) }}

// A unaryCall is the [retry.Adapter] of one unary call.
type unaryCall struct {
	rpc
	req, reply any
	invoke     grpc.UnaryInvoker
	replyType  protoreflect.MessageType // set if the call is hedged
	routed     atomic.Bool
}

// Route implements [retry.Adapter]. Choosing a server is left to grpc-go.
func (c *unaryCall) Route(policy.Attempt, error) (retry.Try, []policy.Policy, error) {
	t := &unaryTry{call: c}
	if c.replyType != nil && c.routed.Swap(true) {
		t.copy = c.replyType.New().Interface()
	}
	return t, nil, nil
}

// A unaryTry is one attempt of a unary call.
type unaryTry struct {
	results
	call     *unaryCall
	copy     proto.Message      // takes the reply, if another attempt may be filling the caller's
	finished atomic.Bool        // grpc-go has ended the attempt, so it did see our call options
	room     [5]grpc.CallOption // for ours, and the one that generated code passes

	mu       sync.Mutex
	cancel   context.CancelFunc
	canceled bool
}

// Send implements [retry.Try].
func (t *unaryTry) Send(ctx context.Context) retry.Reply {
	c := t.call
	if c.replyType != nil {
		ctx = t.cancelable(ctx)
		defer t.Cancel()
	}
	reply := c.reply
	if t.copy != nil {
		reply = t.copy
	}
	opts := append(append(t.room[:0], c.opts...), grpc.Header(&t.header), grpc.Trailer(&t.trailer), grpc.Peer(&t.peer))
	if !c.rules.idempotent {
		opts = append(opts, grpc.OnFinish(func(error) { t.finished.Store(true) }))
	}
	err := c.invoke(c.numbered(ctx), c.method, c.req, reply, c.conn, opts...)
	if err == nil {
		return retry.Reply{}
	}
	// grpc-go names the peer of every attempt that got as far as a stream.
	unsent := t.finished.Load() && t.peer.Addr == nil
	return c.rules.verdict(c.ctx, facts{err: err, trailer: t.trailer, committed: t.header != nil, unsent: unsent})
}

// cancelable returns a context that Cancel ends, even if it was called already.
func (t *unaryTry) cancelable(ctx context.Context) context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx, t.cancel = context.WithCancel(ctx); t.canceled {
		t.cancel()
	}
	return ctx
}

// Cancel implements [retry.Try].
func (t *unaryTry) Cancel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.canceled = true; t.cancel != nil {
		t.cancel()
	}
}

// Hold and Drop implement [retry.Try]. An attempt that has ended holds nothing.
func (*unaryTry) Hold() {}
func (*unaryTry) Drop() {}
