package httpx

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"regexp"
	"sync"
	"sync/atomic"
)

// http.Transport resends any request by itself when an HTTP/2 server resets it
// with PROTOCOL_ERROR, which does not promise that it was not processed. For a
// request that is not safe to resend, that is prevented in one of two ways.
//
// One with a body is sent without GetBody. Where the transport would have
// resent it, it then fails with one of these texts, if it wrote nothing or the
// server promised that it processed nothing (RFC 9113, section 8.7).
var unprocessedText = regexp.MustCompile(`^net/http: cannot rewind body after connection loss$|` +
	`^http2: Transport: cannot retry err \[(http2: Transport received Server's graceful shutdown GOAWAY|stream error: stream ID \d+; REFUSED_STREAM[^]]*)\]`)

// One without a body is cancelled as the transport is about to resend it.
var errResendStopped = errors.New("the server dropped the request, and it is not safe to send again")

// A witness watches one attempt of a write, to prove that it was never sent.
// A dial error is no proof: http.Transport may have sent it once, and then
// failed to dial for a second try.
type witness struct {
	trace      httptrace.ClientTrace
	asked, got atomic.Bool // a connection

	mu         sync.Mutex
	conn       net.Conn
	unanswered bool // the request went out on conn, over HTTP/2
}

// newWitness returns the context for a's request, and its witness.
func newWitness(ctx context.Context, a *attempt) (context.Context, *witness) {
	w := &witness{}
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	if a.call.needsStopping() {
		w.stopResends(a.cancel)
	} else {
		w.trace.GotConn = func(httptrace.GotConnInfo) { w.got.Store(true) }
	}
	return httptrace.WithClientTrace(ctx, &w.trace), w
}

// needsStopping reports whether net/http could resend a request that must not be.
func (c *call) needsStopping() bool { return !c.safe && !hasBody(c.req) }

// stopResends cancels a request that moves to another connection unanswered.
// One that stays was refused: a connection is retired after a PROTOCOL_ERROR.
func (w *witness) stopResends(cancel context.CancelCauseFunc) {
	setUnanswered := func(v bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unanswered = v
	}
	w.trace.WroteHeaderField = func(name string, _ []string) {
		if name == ":method" {
			setUnanswered(true)
		}
	}
	w.trace.GotFirstResponseByte = func() { setUnanswered(false) }
	w.trace.Got1xxResponse = func(int, textproto.MIMEHeader) error { setUnanswered(true); return nil }
	w.trace.GotConn = func(info httptrace.GotConnInfo) {
		w.got.Store(true)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.unanswered && info.Conn != w.conn {
			cancel(errResendStopped)
		}
		w.conn = info.Conn
	}
}

// neverSent reports whether req, which ended in err, certainly had no effect.
// A transport that reports no connections proves nothing.
func (w *witness) neverSent(req *http.Request, err error) bool {
	switch {
	case err == nil:
		return false
	case w.got.Load():
		return hasBody(req) && req.GetBody == nil && unprocessed(err)
	}
	return w.asked.Load() || invalidRequest(err)
}

// unprocessed reports whether the request was turned away unread. Other errors
// can quote the server, so only the start of the innermost one counts.
func unprocessed(err error) bool {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return unprocessedText.MatchString(err.Error())
}
