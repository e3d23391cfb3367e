package wire

import (
	"net"
	"net/http"

	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/httpx/internal/nethttp"
)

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
