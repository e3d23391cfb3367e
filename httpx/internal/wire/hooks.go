package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"net/textproto"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/conns"
)

// net/http's own limit on a response's headers, 1xx replies included.
const defaultHeaderBytes = 10 << 20

// ErrInterim is the error of a request that got nothing but 1xx replies.
var ErrInterim = errors.New("the server's 1xx replies exceeded the limit on response headers")

// listen returns ctx with the hooks that the request needs. Each costs an allocation.
func (t *Trip) listen(ctx context.Context) context.Context {
	o, trace, own := &t.order, &t.traced.trace, httptrace.ContextClientTrace(ctx)
	trace.GotConn = t.gotConn
	if o.Watch.On() {
		trace.Got1xxResponse = t.got1xx
		if own != nil && own.Got1xxResponse != nil {
			t.interim = -1 << 62 // the caller's hook has lifted the limit
		}
	}
	if o.Class != Read {
		trace.GetConn = func(string) { t.note(func(w *witness) { w.asked = true }) }
		trace.WroteHeaders = func() { t.note((*witness).wroteHeaders) }
	}
	if o.Class != Read || o.bare() == nil && o.Host.MayShare() {
		trace.GotFirstResponseByte = t.gotFirstByte
	}
	if o.Class >= Vouched && o.Request.URL.Scheme == "https" {
		if !o.Host.Traced() { // or else GotConn's silence is proof enough
			dialing := func(w *witness) { w.dialed = true }
			trace.DNSStart = func(httptrace.DNSStartInfo) { t.note(dialing) }
			trace.ConnectStart = func(string, string) { t.note(dialing) }
			trace.TLSHandshakeStart = func() { t.note(dialing) }
		}
		trace.TLSHandshakeDone = func(state tls.ConnectionState, err error) {
			t.note(func(w *witness) {
				w.secured = err == nil && state.NegotiatedProtocol != "" && state.NegotiatedProtocol != "http/1.1"
			})
		}
	}
	if own != nil || trace.DNSStart != nil { // these need httptrace to join them up
		return httptrace.WithClientTrace(ctx, trace)
	}
	t.traced.Context = ctx
	return &t.traced
}

func (t *Trip) note(f func(*witness)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(&t.witness)
}

// gotFirstByte marks the end of one exchange. Any further connection is for
// another request of an inner layer's own.
func (t *Trip) gotFirstByte() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.witness.unanswered, t.resends.counted = false, true
}

// gotConn runs before anything is written to the connection.
func (t *Trip) gotConn(info httptrace.GotConnInfo) {
	o := &t.order
	o.Host.Connected()
	drop, stop := t.takeConn(info)
	if stop != nil {
		t.cancel(stop)
	}
	if drop {
		_ = info.Conn.Close()
	}
	switch {
	case info.Reused && !o.Host.Opening(), o.Host.Exclusive(info.Conn):
	case !info.Reused:
		o.Host.Opened()
	default:
		if wait := o.Host.Joined(); o.Class == Once {
			time.Sleep(wait)
		}
	}
}

// takeConn records a connection. It returns whether to close that, and any reason
// to end the attempt.
func (t *Trip) takeConn(info httptrace.GotConnInfo) (drop bool, stop error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w, r, o := &t.witness, &t.resends, &t.order
	same := conns.Same(w.conn, info.Conn)
	// A connection is retired after a PROTOCOL_ERROR, so a request that stays was refused.
	inDoubt := w.unanswered && !same && t.replaysInDoubt(w.conn)
	if w.resent = w.resent || inDoubt; inDoubt && o.Class == Once {
		return o.Host.Exclusive(info.Conn), errReplayStopped // HTTP/1 would write without a look at the context
	}
	// The walk through stale HTTP/1 connections ends by itself, at a new one.
	again := w.conn != nil && !r.counted && !o.Host.Exclusive(info.Conn) && (!info.Reused || same || o.Host.Shared(info.Conn))
	if r.counted = false; again && r.add(o.Host.Answers()) {
		stop = errTooManyResends
	}
	drop = t.leave(info)
	w.conn, w.dropped, w.unanswered, w.got = info.Conn, drop, false, w.got || !drop
	return drop, stop
}

// replaysInDoubt reports whether net/http would resend the request after conn
// had failed it in a way that leaves its effect unknown.
func (t *Trip) replaysInDoubt(conn net.Conn) bool {
	o := &t.order
	if !o.Host.Exclusive(conn) {
		return o.mayReplay()
	}
	_, key := o.Request.Header["Idempotency-Key"]
	_, legacy := o.Request.Header["X-Idempotency-Key"]
	return key || legacy
}

// got1xx counts an interim reply as progress. Having this hook turns off
// net/http's limit on such replies, so it keeps that limit itself.
func (t *Trip) got1xx(_ int, header textproto.MIMEHeader) error {
	t.order.Watch.Progress()
	limit := int64(defaultHeaderBytes)
	if bare := t.order.bare(); bare != nil && bare.MaxResponseHeaderBytes > 0 {
		limit = bare.MaxResponseHeaderBytes
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.witness.unanswered, t.resends.counted = t.witness.wrote, false
	t.interim += int64(len("HTTP/1.1 100\r\n\r\n"))
	for name, values := range header {
		for _, value := range values {
			t.interim += int64(len(name) + len(value))
		}
	}
	if t.interim > limit {
		return ErrInterim
	}
	return nil
}
