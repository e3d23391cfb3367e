package httpx_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestWithResendOn(t *testing.T) {
	type row struct {
		server         script
		requests       int
		fails, unknown bool
	}
	busy, overloaded := ht.Reply(429, ""), ht.Reply(529, "")
	eachInBubbles(t, map[string]row{
		"it recovers":               {script{busy, overloaded, ht.OK}, 3, false, false},
		"a status not retried else": {script{ht.Reply(423, ""), ht.OK}, 2, false, false},
		"it never recovers":         {script{overloaded}, 4, true, false},
		"then a plain refusal":      {script{overloaded, ht.Reply(409, "")}, 2, true, false},
		"told not to":               {script{ht.Reply(529, "", "X-Should-Retry", "false")}, 1, true, false},
		"another 5xx":               {script{busy, ht.Unavailable, ht.OK}, 2, true, true},
		"a lost reply":              {script{busy, ht.Abort, ht.OK}, 2, true, true},
	}, func(t *testing.T, p ht.Protocol, tt row) {
		s := ht.Piped(t, p, tt.server...)
		err := inLoop(t, "Do", client(s.Transport, httpx.WithResendOn(429, 529), httpx.WithResendOn(423)), "POST", s.URL)
		tu.Equal(t, "requests, failure and doubt", []any{s.Count(), err != nil, errors.Is(err, httpx.ErrOutcomeUnknown)}, []any{tt.requests, tt.fails, tt.unknown})
		s.CheckBodies(t, []byte("charge"))
	})
}

func TestWithResendOnClearsNoEarlierDoubt(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Abort, ht.Reply(429, ""))
		tu.Is(t, inLoop(t, "Do", client(s.Transport, httpx.WithResendOn(429)), "PUT", s.URL), httpx.ErrOutcomeUnknown)
	})
}

func TestErrNotSent(t *testing.T) {
	type row struct {
		err             error
		failures        int
		tries, arrivals int
		unknown         bool
	}
	noToken := fmt.Errorf("%w: no token", httpx.ErrNotSent)
	eachInBubbles(t, map[string]row{
		"the POST is resent":    {noToken, 2, 3, 1, false},
		"until attempts end":    {noToken, 9, 4, 0, false},
		"unless it is for good": {retry.Permanent(noToken), 9, 1, 0, false},
		"its text is no proof":  {errors.New(noToken.Error()), 9, 1, 0, true},
		"a doubt outweighs it":  {errors.Join(noToken, httpx.ErrOutcomeUnknown), 9, 1, 0, true},
	}, func(t *testing.T, p ht.Protocol, tt row) {
		s, tries := ht.Piped(t, p, ht.OK), 0
		err := inLoop(t, "Do", client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if tries++; tries <= tt.failures {
				req.Body.Close()
				return nil, tt.err
			}
			return s.Transport.RoundTrip(req)
		})), "POST", s.URL)
		tu.Equal(t, "tries, arrivals and doubt", []any{tries, s.Count(), errors.Is(err, httpx.ErrOutcomeUnknown)}, []any{tt.tries, tt.arrivals, tt.unknown})
		s.CheckBodies(t, []byte("charge"))
	})
}
