package wire

import (
	"errors"
	"io"
	"net/http"

	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/replay"
)

var errReplayStopped = errors.New("the server dropped the request, and it is not safe to send again")

// mayReplay reports whether the inner transport may resend a request after an
// HTTP/2 PROTOCOL_ERROR. Behind a wrapper there may be an older x/net that does.
func (o *Order) mayReplay() bool { return nethttp.ReplaysProtocolErrors || o.bare() == nil }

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
	bare := o.bare()
	cleartext := bare != nil && req.URL.Scheme != "https" && (bare.Protocols == nil || !bare.Protocols.UnencryptedHTTP2())
	if !o.mayReplay() || cleartext || o.Host.Major() == 1 {
		return // HTTP/1 resends only what it did not write, and needs GetBody for that
	}
	if req.GetBody = nil; replay.HasBody(req) || req.ContentLength != 0 || !disguise || req.Header == nil {
		return
	}
	// If HTTP/1 gets it after all, it should have a length and no chunks. But a
	// wrapper may change the body, and would not know to change these.
	if req.Body = (emptyBody{}); bare != nil {
		req.TransferEncoding, req.Header = []string{"identity"}, CopyHeader(req.Header)
		req.Header["content-length"] = []string{"0"} // HTTP/1 would drop the canonical name.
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
