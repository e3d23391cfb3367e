package httpx_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// What an HTTP/2 server can do to a connection's first request, once its SETTINGS have gone out.
var (
	protocolError = ht.Late(ms, tu.Frame(3, 1, "\x00\x00\x00\x01"))
	refusedStream = ht.Late(ms, tu.Frame(3, 1, "\x00\x00\x00\x07"))
	goAwayUnread  = ht.Late(ms, tu.Frame(7, 0, "\x00\x00\x00\x00\x00\x00\x00\x00"))
)

func TestNetHTTPDoesNotResendAPostBehindOurBack(t *testing.T) {
	replayable := func() io.Reader { return strings.NewReader("charge") }
	oneShot := func() io.Reader { return &body{Reader: replayable()} }
	none := func() io.Reader { return nil }
	for name, tt := range map[string]struct {
		fault  http.HandlerFunc
		body   func() io.Reader
		resent bool
	}{
		"PROTOCOL_ERROR":               {protocolError, replayable, false},
		"PROTOCOL_ERROR, one-shot":     {protocolError, oneShot, false},
		"PROTOCOL_ERROR, no body":      {protocolError, none, false},
		"PROTOCOL_ERROR after a 103":   {func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(103); protocolError(w, r) }, none, false},
		"a GOAWAY that says otherwise": {ht.Raw("\x00\x00\x20\x07\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00graceful shutdown GOAWAY"), replayable, false},
		"REFUSED_STREAM":               {refusedStream, replayable, true},
		"REFUSED_STREAM, one-shot":     {refusedStream, oneShot, true},
		"REFUSED_STREAM, no body":      {refusedStream, none, true},
		"GOAWAY":                       {goAwayUnread, replayable, true},
		"GOAWAY, one-shot":             {goAwayUnread, oneShot, true},
		"GOAWAY, no body":              {goAwayUnread, none, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := ht.Piped(t, ht.HTTP2, tt.fault, ht.OK)
				touchy := httpx.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{policy.NewBreaker(policy.WithFailures(1))} })
				got, err := send(client(s.Transport, touchy), request(t.Context(), "POST", s.URL, tt.body()))
				time.Sleep(sec)
				tu.Equal(t, "succeeded", got.Status == 200, tt.resent)
				tu.Equal(t, "sent again", s.Count() > 1, tt.resent)
				tu.Equal(t, "outcome unknown", errors.Is(err, httpx.ErrOutcomeUnknown), !tt.resent)
			})
		})
	}
}

func TestNoPostIsLostAsAServerRetiresItsConnections(t *testing.T) {
	const callers, each = 16, 40
	var served atomic.Int32
	s := ht.Loopback(t, ht.HTTP2, func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1)%20 == 0 {
			w.Header().Set("Connection", "close") // a graceful GOAWAY
		}
		ht.OK(w, r)
	})
	c := client(s.Transport, every(0), httpx.WithHostPolicies(nil), httpx.WithRetry(retry.WithMaxAttempts(20)))
	var calls sync.WaitGroup
	for i := range callers {
		calls.Go(func() {
			for range each {
				req := post(t.Context(), s.URL)
				if i%2 == 0 {
					req.Body, req.GetBody = &body{Reader: req.Body}, nil
				}
				_, err := send(c, req)
				tu.Is(t, err, nil)
			}
		})
	}
	calls.Wait()
	tu.Equal(t, "deliveries", s.Count(), callers*each)
}

func TestAnInnerLayerMayMakeRequestsOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens, api := ht.Piped(t, ht.HTTP2, ht.OK), ht.Piped(t, ht.HTTP2, ht.OK)
		c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			want(t, &http.Client{Transport: tokens.Transport}, post(req.Context(), tokens.URL), answer{200, 1, "ok"})
			return api.Transport.RoundTrip(req)
		}))
		want(t, c, request(t.Context(), "POST", api.URL, nil), answer{200, 1, "ok"})
	})
}

type countedBody struct {
	io.Reader
	open *atomic.Int32
}

func (b countedBody) Close() error { b.open.Add(-1); return nil }

func TestBodiesOfNetHTTPsOwnResendsAreClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		s, data := ht.Piped(t, ht.HTTP2, goAwayUnread, ht.OK), tu.Payload(100, 1)
		req := request(t.Context(), "PUT", s.URL, nil)
		req.GetBody = func() (io.ReadCloser, error) {
			open.Add(1)
			return countedBody{bytes.NewReader(data), &open}, nil
		}
		req.Body, _ = req.GetBody()
		want(t, client(s.Transport), req, answer{200, 1, "ok"})
		time.Sleep(sec)
		s.CheckBodies(t, data)
		tu.Equal(t, "bodies left open", open.Load(), 0)
	})
}
