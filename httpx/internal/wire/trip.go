// Package wire sends one attempt through the inner RoundTripper. By net/http's
// trace hooks, it steers the request off suspect connections, keeps net/http's
// own resends safe and few, and learns what may have reached the server.
package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/replay"
	"github.com/retrykit/retrykit/httpx/internal/silence"
)

// ErrTurnedBack is for an Order's Next to return, once, if it has not sent the
// request and wants to be given it again.
var ErrTurnedBack = errors.New("httpx: the request was turned back")

// A Class says what a repeat of a request could do.
type Class uint8

// The classes, from the least dangerous.
const (
	Read       Class = iota // it changes nothing
	Idempotent              // a PUT or a DELETE
	Vouched                 // another write, with a key or declared idempotent
	Once                    // any other write
)

// An Order is a request to be sent, and how.
type Order struct {
	Next    http.RoundTripper
	Request *http.Request
	Body    *replay.Source
	Host    *conns.Host
	Clock   clock.Clock
	Watch   *silence.Watch
	Class   Class
	Retry   bool

	// Distrust, unless it is zero, is an instant of real time. HTTP/1
	// connections that have been idle since before it are not used.
	Distrust time.Time
}

// bare returns the inner transport if it is net/http's own, with no wrapper, or else nil.
func (o *Order) bare() *http.Transport {
	t, _ := o.Next.(*http.Transport)
	return t
}

// A Trip is one attempt on the wire. The zero value is ready to use, once.
type Trip struct {
	order  Order
	cancel context.CancelCauseFunc
	traced tracedContext
	first  http.Request // saves an allocation
	upload *replay.Upload
	body   Body

	mu      sync.Mutex // the hooks run on net/http's goroutines
	witness witness
	exit    exit
	resends resends
	interim int64 // bytes of 1xx replies
}

// Facts is what a Trip learned about its request.
type Facts struct {
	Connected   bool // it had a connection
	Unsent      bool // it certainly had no effect
	Resent      bool // net/http sent it again, after a send that may have had an effect
	Faulty      bool // the error is the request's own fault
	Unprocessed bool // the server turned it away unread, as a connection routinely ends
}

// Send makes the attempt. ctx is the attempt's own, and cancel ends it. The
// response's Body is the inner transport's; read it through [Trip.Body].
func (t *Trip) Send(ctx context.Context, cancel context.CancelCauseFunc, o *Order) (*http.Response, Facts, error) {
	t.order, t.cancel = *o, cancel
	traced := t.listen(ctx)
	if o.Retry && o.Host.Troubled() {
		o.Host.Retrying(o.Clock.Now())
	}
	disguise := true
	for req := &t.first; ; req = new(http.Request) {
		*req = *o.Request.WithContext(traced)
		resp, err := t.roundTrip(ctx, req, disguise)
		facts, again, wait := t.review(req, err)
		switch {
		case err == nil && resp.StatusCode == http.StatusLengthRequired && disguised(req):
			disguise = false
			_ = resp.Body.Close()
		case err == nil:
			t.answered(ctx, req, resp)
			return resp, facts, nil
		case !again || !o.Body.Keep() || o.Clock.Sleep(ctx, wait) != nil:
			return nil, facts, err
		}
	}
}

// roundTrip fits out req, and hands it to the inner transport.
func (t *Trip) roundTrip(ctx context.Context, req *http.Request, disguise bool) (*http.Response, error) {
	o := &t.order
	if t.upload = nil; replay.HasBody(req) {
		body, err := o.Body.Open()
		if err != nil {
			return nil, err
		}
		// A small body in memory has no progress to show, and HTTP/1 sends it in
		// one packet with the headers only if it can see its type.
		instant := replay.InMemory(body)
		if req.Body = body; !instant || req.ContentLength <= 0 || req.ContentLength > replay.Chunk || o.Host.MayShare() {
			t.upload = replay.NewUpload(o.Body, body, instant, o.Watch)
			defer t.upload.Settle()
			if req.Body = t.upload.Body(); req.GetBody != nil {
				req.GetBody = t.upload.GetBody
			}
			if !instant { // HTTP/1 does not return while the body's Read is blocked
				defer context.AfterFunc(ctx, t.upload.Abort)()
			}
		}
	}
	if o.Class == Once {
		t.forbidReplay(req, disguise)
	}
	if o.Host.Troubled() || !o.Distrust.IsZero() {
		t.planExit(req)
	}
	resp, err := o.Next.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, fmt.Errorf("%T returned neither a response nor an error", o.Next)
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

// review sums up a round trip, and reports whether and when to repeat it as part of the
// same attempt, because it was not sent or net/http itself would have.
func (t *Trip) review(req *http.Request, err error) (f Facts, again bool, wait time.Duration) {
	if err == nil && t.order.Class == Read {
		return Facts{Connected: true}, false, 0
	}
	failedUpload := err != nil && t.upload != nil && t.upload.Failed()
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &t.witness
	f = Facts{Connected: w.got, Resent: w.resent}
	if err != nil {
		_, unopened := errors.AsType[replay.Error](err)
		f.Faulty = failedUpload || unopened || nethttp.Invalid(err) && !t.exit.caused(err)
		f.Unprocessed = w.got && replay.HasBody(req) && req.GetBody == nil && nethttp.Unprocessed(err)
		f.Unsent = f.Unprocessed || unopened && !w.got || w.provesUnsent(req, err, t.order.Host)
		f.Unprocessed = f.Unprocessed && !t.resends.add(t.order.Host.Answers()) // or else it is no routine
		again = f.Unprocessed || t.exit.caused(err) && !failedUpload || err == ErrTurnedBack
		if t.resends.counted = again; f.Unprocessed {
			wait = t.resends.pause(w.conn)
		}
	}
	*w, t.exit = witness{resent: w.resent, conn: w.conn}, exit{closing: t.exit.closing, sweeping: t.exit.sweeping}
	return f, again, wait
}

// answered notes what a response says about the host and the connection.
func (t *Trip) answered(ctx context.Context, req *http.Request, resp *http.Response) {
	o := &t.order
	o.Host.Answered(resp.ProtoMajor)
	if resp.StatusCode/100 == 5 {
		t.suspect(resp.ProtoMajor == 2)
	} else if o.Host.Troubled() && !req.Close {
		o.Host.Clear(t.Conn(), o.Clock.Now())
	}
	if resp.Request == nil || resp.Request == req {
		resp.Request = o.Request
	}
	t.body.init(ctx, t, resp)
}

// Body returns the body of the response that Send returned.
func (t *Trip) Body() *Body { return &t.body }

// CopyHeader returns a copy of h in which fields may be set or deleted.
func CopyHeader(h http.Header) http.Header {
	fresh := make(http.Header, len(h)+2)
	maps.Copy(fresh, h)
	return fresh
}
