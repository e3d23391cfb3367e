package httpx_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestAnUploadGoesOnAfterAnEarlySuccess(t *testing.T) {
	data := tu.Payload(2<<20, 1) // more than the server's HTTP/2 window
	readOn := func(r *http.Request) {
		for err := error(nil); err == nil; time.Sleep(10 * ms) {
			_, err = io.CopyN(io.Discard, r.Body, 64<<10)
		}
	}
	// Go's server cannot end its reply and read on, so this writes the frame itself:
	// HEADERS on stream 1, with END_STREAM and END_HEADERS, holding the status.
	ended := func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(ms) // the server's own frames go first
		_, _ = io.WriteString(ht.Conn(r), "\x00\x00\x05\x01\x05\x00\x00\x00\x01"+"\x08\x03202")
		readOn(r)
		ht.Hang(w, r)
	}
	open := func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.WriteHeader(202)
		_ = control.Flush()
		readOn(r)
	}
	type server struct {
		protocol ht.Protocol
		handler  http.HandlerFunc
	}
	eachCase(t, map[string]server{
		"an ended reply on HTTP2": {ht.HTTP2, ended},
		"an open reply on HTTP2":  {ht.HTTP2, open},
		"an open reply on HTTP1":  {ht.HTTP1, open},
	}, func(t *testing.T, tt server) {
		eachCase(t, map[string]string{"PUT": "PUT", "POST": "POST"}, func(t *testing.T, method string) {
			eachCase(t, map[string]func() io.Reader{
				"bytes":    func() io.Reader { return bytes.NewReader(data) },
				"one-shot": func() io.Reader { return &body{Reader: bytes.NewReader(data)} },
			}, func(t *testing.T, content func() io.Reader) {
				synctest.Test(t, func(t *testing.T) {
					arrives := func(over func(http.RoundTripper) *http.Client) int {
						s := ht.Piped(t, tt.protocol, tt.handler)
						wantStatus(t, over(s.Transport), request(within(t, time.Hour), method, s.URL, content()), 202)
						time.Sleep(time.Minute)
						s.CheckBodies(t, data)
						return len(s.Requests()[0].Body)
					}
					tu.Equal(t, "bytes from a plain client", arrives(plainOver), len(data))
					tu.Equal(t, "bytes from ours", arrives(oursOver), len(data))
				})
			})
		})
	})
}
