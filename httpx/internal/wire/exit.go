package wire

import (
	"net"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/replay"
)

// An exit is how one round trip leaves a suspect connection. net/http has no
// call for that, and each of these ways spares the other requests in flight.
//
//   - An HTTP/1 connection is the request's alone, so it is closed as soon as it
//     is handed over. Nothing is written, and the request moves to the next.
//   - HTTP/2 takes no more requests on a connection once one has asked to close
//     it, and only then checks that request's headers. So one that asks twice
//     retires the connection, fails unsent, and is sent again.
//   - That needs the very header that http.Transport was given. Behind a wrapper
//     the request asks once, beforehand, and is the last on the old connection.
//     So is one there that net/http could not move, for want of GetBody.
type exit struct {
	header  http.Header // the request's, if it may be changed
	fixed   bool        // the wrapper would see it fail if its connection were closed
	dropped bool        // the first way was taken, on the latest connection
	spoiled bool        // the second
	closing bool        // the third

	sweeping bool // see conns.Host.Sweep
}

// caused reports whether err is only the result of leaving a connection.
func (e *exit) caused(err error) bool { return e.dropped || e.spoiled && nethttp.Unwritable(err) }

// planExit readies req to leave a connection.
func (t *Trip) planExit(req *http.Request) {
	o := &t.order
	now := o.Clock.Now()
	bare := o.bare() != nil
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exit.fixed = !bare && replay.HasBody(req) && req.GetBody == nil
	switch {
	case req.Header == nil || req.Header.Get("Upgrade") != "":
	case bare && o.Host.AnyShared(now):
		req.Header = CopyHeader(req.Header)
		t.exit.header = req.Header
	case !bare && o.Host.LeaveAny(!t.exit.fixed, now):
		req.Close, t.exit.closing = true, true
	}
}

// leave decides about a connection that the request has been handed. It reports
// whether that is to be closed. t.mu is held.
func (t *Trip) leave(info httptrace.GotConnInfo) (drop bool) {
	o, e := &t.order, &t.exit
	if e.dropped = false; !info.Reused || e.closing || e.fixed || !o.Host.Troubled() && o.Distrust.IsZero() {
		return false
	}
	if o.Host.Exclusive(info.Conn) {
		// After another connection, a failure would not show which was to blame.
		if o.Class != Once || !t.witness.got {
			stale := !o.Distrust.IsZero() && info.WasIdle && info.IdleTime >= time.Since(o.Distrust)
			e.dropped = o.Host.Offered(conns.Offer{Conn: info.Conn, Able: true, Idle: true}, o.Clock.Now())
			if !e.dropped && stale && o.Host.Sweep(info.Conn, e.sweeping, o.Clock.Now()) {
				e.dropped, e.sweeping = true, true
			}
		}
		return e.dropped
	}
	offer := conns.Offer{Conn: info.Conn, Able: e.header != nil, Idle: info.WasIdle}
	if offer.Able {
		offer.Limit = o.bare().MaxConnsPerHost
	}
	if o.Host.Offered(offer, o.Clock.Now()) {
		e.header["Connection"], e.spoiled = []string{"close", "close"}, true
	}
	return false
}

// Conn returns the request's connection, or nil.
func (t *Trip) Conn() net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.witness.conn
}

// Suspect notes that the request has met silence or a timeout. On HTTP/1 that
// needs no note: the connection is busy until it answers or is closed.
func (t *Trip) Suspect() {
	if conn := t.Conn(); conn != nil && !t.order.Host.Exclusive(conn) {
		t.suspect(true)
	}
}

func (t *Trip) suspect(shared bool) {
	t.mu.Lock()
	conn, closing := t.witness.conn, t.exit.closing
	t.mu.Unlock()
	if conn != nil && !closing {
		t.order.Host.Suspect(conn, shared, t.order.Clock.Now())
	}
}
