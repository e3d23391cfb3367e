package httpx_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestHedge(t *testing.T) {
	slow := ht.Late(1500*ms, ht.OK)
	for name, tt := range map[string]struct {
		method, key string
		oneShot     bool
		declared    bool
		server      script
		want        answer
		requests    int
	}{
		"the copy wins":               {method: "PUT", key: "k", server: script{ht.Hang, ht.OK}, want: answer{200, 2, "ok"}, requests: 2},
		"a fast 503 loses":            {method: "PUT", key: "k", server: script{slow, ht.Drip(503, 1e6, sec)}, want: answer{200, 1, "ok"}, requests: 2},
		"a key's fast 409 loses":      {method: "POST", key: "k", server: script{slow, ht.Reply(409, "running")}, want: answer{200, 1, "ok"}, requests: 2},
		"a DELETE's 404 loses":        {method: "DELETE", key: "k", server: script{slow, ht.Reply(404, "")}, want: answer{200, 1, "ok"}, requests: 2},
		"a GET's 404 is final":        {method: "GET", server: script{ht.Hang, ht.Reply(404, "no")}, want: answer{404, 2, "no"}, requests: 2},
		"a lone 409 is final":         {method: "POST", key: "k", server: script{ht.Reply(409, "taken")}, want: answer{409, 1, "taken"}, requests: 1},
		"all fail":                    {method: "PUT", key: "k", server: script{ht.Late(1500*ms, ht.Unavailable), ht.Late(900*ms, ht.Unavailable)}, want: answer{503, 4, "down"}, requests: 4},
		"never an unkeyed POST":       {method: "POST", server: script{slow}, want: answer{200, 1, "ok"}, requests: 1},
		"a read with a body":          {method: "PROPFIND", server: script{ht.Hang, ht.OK}, want: answer{200, 2, "ok"}, requests: 2},
		"a write declared idempotent": {method: "PUT", declared: true, server: script{ht.Hang, ht.OK}, want: answer{200, 2, "ok"}, requests: 2},
		"never a bare PUT":            {method: "PUT", server: script{slow}, want: answer{200, 1, "ok"}, requests: 1},
		"never a bare DELETE":         {method: "DELETE", server: script{slow}, want: answer{200, 1, "ok"}, requests: 1},
		"never a one-shot reader":     {method: "PUT", key: "k", oneShot: true, server: script{slow}, want: answer{200, 1, "ok"}, requests: 1},
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				var data io.Reader = strings.NewReader("data")
				if tt.oneShot {
					data = &body{Reader: data}
				}
				s := ht.Piped(t, p, tt.server...)
				ctx := unhurried(t)
				if tt.declared {
					ctx = httpx.Override(ctx, httpx.WithIdempotent())
				}
				want(t, client(s.Transport, httpx.WithHedge(sec)), request(ctx, tt.method, s.URL, data, "Idempotency-Key", tt.key), tt.want)
				tu.Equal(t, "requests", s.Count(), tt.requests)
				s.CheckBodies(t, []byte("data"))
			})
		})
	}
}

func TestHedgedCopiesDoNotKeepEachOtherGoing(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Late(2500*ms, ht.Reply(404, "")))
		c := client(s.Transport, httpx.WithHedge(sec), httpx.WithRetry(retry.WithMaxCopies(3), retry.WithMaxElapsed(time.Hour)))
		want(t, c, request(t.Context(), "DELETE", s.URL, nil, "Idempotency-Key", "k"), answer{404, 3, ""})
	})
}

func TestAHedgeLosesNoAnswer(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Hang, ht.Unavailable)
		c := client(s.Transport, httpx.WithHedge(sec), httpx.WithRetry(retry.WithMaxAttempts(4), retry.WithMaxElapsed(5*sec)))
		want(t, c, get(t, s.URL), answer{503, 4, "down"})

		s = ht.Piped(t, p, ht.Late(4*sec, ht.OK))
		req := request(t.Context(), "PUT", s.URL, strings.NewReader("data"), "Idempotency-Key", "k")
		req.GetBody = func() (io.ReadCloser, error) { return nil, tu.ErrBoom }
		want(t, client(s.Transport, httpx.WithHedge(sec)), req, answer{200, 1, "ok"})
	})
}

func TestALosersBodyIsClosed(t *testing.T) {
	bodies := []*body{{Reader: strings.NewReader("first")}, {Reader: strings.NewReader("second")}}
	var winner context.Context
	next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		if httpx.Attempt(req) == 1 {
			<-req.Context().Done() // and then it answers all the same
		} else {
			winner = req.Context()
		}
		return &http.Response{StatusCode: 200, Body: bodies[httpx.Attempt(req)-1]}, nil
	})
	resp, err := client(next, httpx.WithHedge(time.Nanosecond), httpx.WithRetry(retry.WithMaxAttempts(2))).Get("http://a.test")
	tu.Is(t, err, nil)
	defer resp.Body.Close()
	tu.Equal(t, "closes", []int32{bodies[0].closes.Load(), bodies[1].closes.Load()}, []int32{1, 0})
	tu.Is(t, winner.Err(), nil)
}
