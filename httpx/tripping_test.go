package httpx_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

// breakerAfter gives each host a breaker that n failures open for an hour.
func breakerAfter(n int) httpx.Option {
	return httpx.WithHostPolicies(func(string) []policy.Policy {
		return []policy.Policy{policy.NewBreaker(policy.WithFailures(n), policy.WithCooldown(time.Hour))}
	})
}

func TestHostPoliciesInAnOverrideLastFromCallToCall(t *testing.T) {
	type contextFor = func(shared context.Context, opt httpx.Option) context.Context
	eachCase(t, callers, func(t *testing.T, call func(*http.Client, *http.Request) error) {
		eachCase(t, map[string]contextFor{
			"one context":            func(shared context.Context, _ httpx.Option) context.Context { return shared },
			"under another override": func(shared context.Context, _ httpx.Option) context.Context { return httpx.Override(shared, every(ms)) },
			"one option": func(_ context.Context, opt httpx.Option) context.Context {
				return httpx.Override(context.Background(), opt)
			},
		}, func(t *testing.T, contextFor contextFor) {
			synctest.Test(t, func(t *testing.T) {
				s, opt := ht.Piped(t, ht.HTTP1, ht.Unavailable), breakerAfter(5)
				c, shared := client(s.Transport, every(ms)), httpx.Override(t.Context(), opt)
				for i, host := range []string{"http://a.test", "http://b.test"} {
					for range 100 {
						_ = call(c, request(contextFor(shared, opt), "GET", host, nil))
					}
					tu.Equal(t, "requests, after those to "+host, s.Count(), 5*(i+1))
				}
				wantStatus(t, c, get(t, "http://a.test"), 503) // the transport's own policies are apart
			})
		})
	})
}

func TestCallsThatRunOutOfTimeOpenABreaker(t *testing.T) {
	const calls = 20
	type limit struct {
		client, deadline, cancel time.Duration
		requests                 int
	}
	eachCase(t, map[string]string{"GET": "GET", "POST": "POST"}, func(t *testing.T, method string) {
		eachInBubbles(t, map[string]limit{
			"Client.Timeout":       {sec, time.Hour, time.Hour, 5},
			"a deadline":           {0, sec, time.Hour, 5},
			"but not cancellation": {time.Minute, time.Hour, sec, calls},
		}, func(t *testing.T, p ht.Protocol, tt limit) {
			s := ht.Piped(t, p, ht.Hang)
			c := client(s.Transport, breakerAfter(5))
			c.Timeout = tt.client
			var err error
			for range calls {
				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				time.AfterFunc(tt.cancel, cancel)
				_, err = send(c, request(ctx, method, s.URL, nil))
			}
			tu.Equal(t, "requests", s.Count(), tt.requests)
			tu.Equal(t, "the last call is refused", errors.Is(err, policy.ErrOpen), tt.requests < calls)
		})
	})
}

func TestARequestThatOpensTheBreakerEndsAtOnce(t *testing.T) {
	type ending struct {
		handler http.HandlerFunc
		want    answer
		err     error
	}
	eachInBubbles(t, map[string]ending{
		"a 503":        {ht.Unavailable, answer{503, 1, "down"}, nil},
		"Retry-After":  {ht.Reply(503, "down", "Retry-After", "30"), answer{503, 1, "down"}, nil},
		"a lost reply": {ht.Abort, answer{}, policy.ErrOpen},
	}, func(t *testing.T, p ht.Protocol, tt ending) {
		s, start := ht.Piped(t, p, tt.handler), time.Now()
		got, err := send(client(s.Transport, breakerAfter(1), every(10*sec)), get(t, s.URL))
		tu.Is(t, err, tt.err)
		tu.Equal(t, "answer", got, tt.want)
		tu.Equal(t, "elapsed", time.Since(start), 0)
	})
}
