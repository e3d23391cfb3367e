package testutil

import (
	"io"
	"net/http"

	"github.com/retrykit/retrykit/httpx/httpxtest"
)

// GoAway reads an HTTP/2 request, sends a GOAWAY that covers it, and hangs up.
func GoAway(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	// Length 8, type 7, no flags, stream 0; the highest last stream, no error.
	httpxtest.Raw("\x00\x00\x08\x07\x00\x00\x00\x00\x00"+"\x7f\xff\xff\xff\x00\x00\x00\x00")(w, r)
}

// Frame reads an HTTP/2 request, and writes a frame behind the server's back.
func Frame(kind, stream byte, payload string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = httpxtest.Conn(r).Write(append([]byte{0, 0, byte(len(payload)), kind, 0, 0, 0, 0, stream}, payload...))
		httpxtest.Hang(w, r)
	}
}
