package servers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// nginx resets an HTTP/2 stream whose upload times out with PROTOCOL_ERROR, and
// net/http takes that code as leave to send the request again, whatever its
// method. By then the application has the start of the first one.
func TestNginxResetDoesNotRepeatAPost(t *testing.T) {
	var deliveries atomic.Int32
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		deliveries.Add(1)
		_, _ = io.Copy(io.Discard, r.Body) // the first upload is cut
	}))
	t.Cleanup(app.Close)
	n := startNginx(t, http2, "client_body_timeout 200ms; proxy_request_buffering off; proxy_http_version 1.1; "+proxyTo(app))

	// The first reader of the body gives one byte and hangs; GetBody's are whole.
	req := post.request(t, n.url, []byte("order"))
	hanging, feed := io.Pipe()
	defer feed.Close()
	go func() { _, _ = io.WriteString(feed, "o") }()
	req.Body = hanging

	_, _, err := newClient(t, n.pool()).fetch(req)
	await(t, "the POST to arrive", func() bool { return deliveries.Load() > 0 })
	app.Close() // waits for the handlers
	check(t, "error", outcomeUnknown, endingOf(err))
	check(t, "deliveries", 1, deliveries.Load())
}
