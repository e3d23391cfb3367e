package httpx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

// Attempt returns which attempt of its call req is, from 1. It works on the
// request that an inner RoundTripper is given, and on Response.Request.
//
// An attempt is one call to the inner RoundTripper. http.Transport may send it
// more than once, on connections that turn out to be dead.
func Attempt(req *http.Request) int {
	if number, ok := req.Context().Value(attemptKey{}).(int); ok {
		return number
	}
	return 1 // a first attempt that needs nothing of ours is sent as it came
}

type attemptKey struct{}

// An attempt is one call to the inner RoundTripper. It is also that request's
// context, and the body of its response.
//
// That context descends from the caller's and not from the loop's, which ends
// with the attempt: the body has to outlive it.
type attempt struct {
	context.Context
	call   *call
	number int
	extra  bool                    // a hedged copy, and not the first of its race
	cancel context.CancelCauseFunc // nil if nothing of ours can end the attempt
	stall  watchdog
	upload *upload        // the request's body, if it is watched
	resp   *http.Response // nil if the attempt ended in an error
	body   io.ReadCloser  // resp's own, or a read-ahead of it
	closed atomic.Bool
}

// Value hides overrides from requests that inner layers make with this
// context, such as for a token: they were meant for the caller's request.
func (a *attempt) Value(key any) any {
	switch key.(type) {
	case attemptKey:
		return a.number
	case overrideKey:
		return nil
	}
	return a.Context.Value(key)
}

// send is the operation that the loop retries. ctx is the loop's.
func (c *call) send(ctx context.Context) (*attempt, error) {
	a := &c.first
	number := int(c.sent.Add(1))
	if number > 1 {
		c.dropHeld()
		a = &attempt{}
	}
	a.Context, a.call, a.number = c.req.Context(), c, number
	if c.cfg.hedge > 0 {
		a.extra = c.flying.Add(1) > 1
		defer c.flying.Add(-1)
	}

	limit, linked := c.stallLimit(), ctx.Done() != a.Done()
	if limit > 0 || linked || c.needsStopping() {
		a.Context, a.cancel = context.WithCancelCause(a.Context)
	}
	if !linked {
		return a, a.conclude(a.exchange(limit))
	}
	unlink := context.AfterFunc(ctx, func() { a.cancel(limitError(ctx)) })
	defer unlink()
	v, err := a.exchange(limit)
	if !unlink() && c.req.Context().Err() == nil {
		a.abandon() // any response's body is now cut
		err = limitError(ctx)
	}
	return a, a.conclude(v, err)
}

// limitError says why the loop ended an attempt.
func limitError(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("attempt timed out: %w", ctx.Err())
	}
	return ctx.Err()
}

// roundTrip sends the attempt's request, and sets a.resp if it is answered.
func (a *attempt) roundTrip() error {
	c := a.call
	body, err := a.openBody()
	if err != nil {
		return err
	}
	var w *witness
	ctx := a.stall.spareQueueing(a)
	if c.write {
		ctx, w = newWitness(ctx, a)
	}
	req := c.req
	if a.number > 1 || a.cancel != nil || a.upload != nil || c.write || c.overridden {
		req = req.WithContext(ctx)
		req.Body = body
		if !c.safe {
			req.GetBody = nil // see witness
		}
		// A stall may be a dead HTTP/2 connection, which only this retires.
		req.Close = req.Close || c.stalled.Load() && req.Header.Get("Upgrade") == ""
	}
	if a.upload != nil {
		if req.GetBody != nil {
			req.GetBody = a.upload.reopen
		}
		// HTTP/1 does not return while the body's Read is blocked.
		defer context.AfterFunc(a, a.upload.abort)()
		defer a.upload.first.settle()
	}

	resp, err := c.next.RoundTrip(req)
	if c.write && !w.neverSent(req, err) {
		c.reached.Store(true)
	}
	switch {
	case err != nil:
		return err
	case resp == nil:
		return fmt.Errorf("%T returned neither a response nor an error", c.next)
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	if resp.Request == nil || resp.Request == req {
		resp.Request = c.req
	}
	a.resp, a.body = resp, resp.Body
	return nil
}

// deliver returns the attempt's response, for the caller to keep.
func (a *attempt) deliver() *http.Response {
	resp := a.resp
	// The caller may use this request's context again, so it cannot be ours.
	if ctx := a.call.req.Context(); a.number > 1 {
		resp.Request = resp.Request.WithContext(context.WithValue(ctx, attemptKey{}, a.number))
	} else if resp.Request != a.call.req {
		resp.Request = resp.Request.WithContext(ctx)
	}
	if _, whole := a.body.(wholeBody); whole || a.bodiless() {
		resp.Body = a.body
		a.release()
	} else if d := newDownload(a); d != nil {
		resp.Body = d
	} else if a.cancel != nil || a.call.write {
		resp.Body = a
	} else {
		resp.Body = a.body
	}
	return resp
}

// bodiless reports whether the response has no body for us to handle. That of
// a 101 is a connection, which outlives the request's context.
func (a *attempt) bodiless() bool {
	return a.body == http.NoBody || a.resp.StatusCode == http.StatusSwitchingProtocols
}

// Read reads the response body. A write whose reply is cut has an unknown
// outcome, like one with no reply.
func (a *attempt) Read(p []byte) (int, error) {
	n, err := a.body.Read(p)
	if err == nil {
		return n, nil
	}
	a.release()
	if err != io.EOF {
		err = a.call.guard(err)
	}
	return n, err
}

// Close closes the response body.
func (a *attempt) Close() error {
	defer a.release()
	if a.body == nil || a.closed.Swap(true) {
		return nil
	}
	if b, ok := a.body.(*earlyBody); ok && a.cancel != nil {
		b.interrupt(a.release)
	}
	return a.body.Close()
}

// release ends the attempt's context. While the body is unread, that costs an
// HTTP/1 connection.
func (a *attempt) release() {
	if a.cancel != nil {
		a.cancel(nil)
	}
}
