package wire

import (
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/replay"
)

var errReplayStopped = errors.New("the server dropped the request, and it is not safe to send again")

// A witness is what the hooks saw of one round trip.
type witness struct {
	conn       net.Conn // the latest
	asked      bool     // for a connection
	dialed     bool     // one began to be made
	secured    bool     // and its handshake chose a protocol other than HTTP/1
	got        bool     // one, not counting those that were dropped
	dropped    bool     // conn was closed before anything was written
	wrote      bool     // headers, ever
	unanswered bool     // they went out on conn, and no reply has begun
	resent     bool     // see Facts
}

func (w *witness) wroteHeaders() {
	if !w.dropped {
		w.wrote, w.unanswered = true, true
	}
}

// provesUnsent reports whether req, which ended in err, was certainly not
// written. A dial error alone is no proof: net/http may have sent the request
// once, and then failed to dial for a second try. A transport that reports no
// connections proves nothing.
func (w *witness) provesUnsent(req *http.Request, err error, host *conns.Host) bool {
	switch {
	case w.got:
		return !w.wrote && nethttp.Unwritable(err)
	case !w.asked:
		return nethttp.Rejected(err)
	}
	// A protocol of the transport's own TLSNextProto takes a connection without a word.
	return req.URL.Scheme != "https" || w.dropped || !w.secured && (w.dialed || host.Traced() || nethttp.Unreachable(err))
}

// mayReplay reports whether the inner transport may resend a request after an
// HTTP/2 PROTOCOL_ERROR. Behind a wrapper there may be an older x/net that does.
func (o *Order) mayReplay() bool {
	_, bare := o.Next.(*http.Transport)
	return nethttp.ReplaysProtocolErrors || !bare
}

// forbidReplay keeps HTTP/2 from resending req after a PROTOCOL_ERROR.
//
// net/http does not say why it asks for GetBody. Without one it fails, and names
// the cause; [Trip.Send] then resends the request if that is safe. A request
// with no body would be resent regardless, so it is disguised as one that has.
//
// If a replay begins all the same, because the host has turned to HTTP/2 or a
// wrapper has restored GetBody, [Trip.gotConn] stops it, whatever its cause.
func (t *Trip) forbidReplay(req *http.Request, disguise bool) {
	o := &t.order
	bare, isBare := o.Next.(*http.Transport)
	cleartext := isBare && req.URL.Scheme != "https" && (bare.Protocols == nil || !bare.Protocols.UnencryptedHTTP2())
	if !o.mayReplay() || cleartext || o.Host.Major() == 1 {
		return // HTTP/1 resends only what it did not write, and needs GetBody for that
	}
	if req.GetBody = nil; replay.HasBody(req) || req.ContentLength != 0 || !disguise || req.Header == nil {
		return
	}
	// If HTTP/1 gets it after all, it should have a length and no chunks. But a
	// wrapper may change the body, and would not know to change these.
	if req.Body = (emptyBody{}); isBare {
		req.TransferEncoding, req.Header = []string{"identity"}, CopyHeader(req.Header)
		req.Header["content-length"] = []string{"0"} //nolint:staticcheck // HTTP/1 would drop the canonical name.
	}
}

// An emptyBody is a body with no bytes that is not http.NoBody.
type emptyBody struct{}

func (emptyBody) Read([]byte) (int, error) { return 0, io.EOF }
func (emptyBody) Close() error             { return nil }

// disguised reports whether req may have gone out with no length,
// which a server may refuse with a 411.
func disguised(req *http.Request) bool {
	_, empty := req.Body.(emptyBody)
	return empty
}
