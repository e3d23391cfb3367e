package httpx_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// asAPlainClient runs f with a plain client and with ours, each in a bubble.
func asAPlainClient(t *testing.T, f func(t *testing.T, over func(http.RoundTripper) *http.Client)) {
	eachCase(t, map[string]func(http.RoundTripper) *http.Client{"plain": plainOver, "ours": oursOver},
		func(t *testing.T, over func(http.RoundTripper) *http.Client) {
			synctest.Test(t, func(t *testing.T) { f(t, over) })
		})
}

func TestAnInnerLayerMayMakeManyRequests(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		asAPlainClient(t, func(t *testing.T, over func(http.RoundTripper) *http.Client) {
			s := ht.Piped(t, p, ht.OK)
			polling := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				for range 15 {
					if _, err := send(plainOver(s.Transport), request(req.Context(), "GET", s.URL+"/ready", nil)); err != nil {
						return nil, err
					}
				}
				return s.Transport.RoundTrip(req)
			})
			wantStatus(t, over(polling), get(t, s.URL), 200)
		})
	})
}

// signing reads the body through GetBody, as a layer that signs requests does.
func signing(next http.RoundTripper) ht.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		if req.GetBody == nil {
			return nil, tu.ErrBoom
		}
		second, _ := req.GetBody()
		_, _ = io.Copy(io.Discard, second)
		second.Close()
		return next.RoundTrip(req)
	}
}

func TestASignedUploadGoesOnAfterAnEarlySuccess(t *testing.T) {
	asAPlainClient(t, func(t *testing.T, over func(http.RoundTripper) *http.Client) {
		data := tu.Payload(2<<20, 1) // more than the server's window
		s := ht.Piped(t, ht.HTTP2, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(ms) // the server's own frames go first; then HEADERS that end stream 1
			_, _ = io.WriteString(ht.Conn(r), "\x00\x00\x05\x01\x05\x00\x00\x00\x01"+"\x08\x03202")
			time.Sleep(sec)
			ht.Hang(w, r)
		})
		wantStatus(t, over(signing(s.Transport)), request(t.Context(), "PUT", s.URL, bytes.NewReader(data)), 202)
		time.Sleep(time.Minute)
		tu.Equal(t, "bytes received", len(s.Requests()[0].Body), len(data))
	})
}

func TestAnInnerLayerMayGiveABodilessPostABody(t *testing.T) {
	eachCase(t, map[string]int64{"a known length": 7, "an unknown length": -1}, func(t *testing.T, length int64) {
		asAPlainClient(t, func(t *testing.T, over func(http.RoundTripper) *http.Client) {
			s := ht.Piped(t, ht.HTTP1, ht.OK)
			adding := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				req = req.Clone(req.Context())
				req.Body, req.ContentLength = io.NopCloser(strings.NewReader("token=1")), length
				return s.Transport.RoundTrip(req)
			})
			wantStatus(t, over(adding), request(t.Context(), "POST", s.URL, nil), 200)
			s.CheckBodies(t, []byte("token=1"))
		})
	})
}

func TestABodilessPostThatAnInnerLayerBuffersHasOneLength(t *testing.T) {
	asAPlainClient(t, func(t *testing.T, over func(http.RoundTripper) *http.Client) {
		var sent strings.Builder
		buffering := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			var data []byte
			if req.Body != nil {
				data, _ = io.ReadAll(req.Body)
			}
			fresh := request(req.Context(), req.Method, req.URL.String(), bytes.NewReader(data))
			fresh.Header = req.Header.Clone()
			_ = fresh.Write(&sent)
			return &http.Response{StatusCode: 200, Request: fresh}, nil
		})
		wantStatus(t, over(buffering), request(t.Context(), "POST", "https://example.test", nil), 200)
		tu.Equal(t, "Content-Length fields", strings.Count(strings.ToLower(sent.String()), "content-length"), 1)
	})
}

func TestAPostThatAnInnerLayerBuffersIsNotReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP2, ht.Late(ms, resetting(1)), ht.OK)
		buffering := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			data, _ := io.ReadAll(req.Body)
			req.Body.Close()
			return s.Transport.RoundTrip(request(req.Context(), req.Method, req.URL.String(), bytes.NewReader(data)))
		})
		_, _ = send(client(buffering), request(t.Context(), "POST", s.URL, replayableContent()))
		tu.Equal(t, "requests", s.Count(), 1)
	})
}
