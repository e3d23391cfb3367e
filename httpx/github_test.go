package httpx_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestGitHubLimitsWithNoHintWaitAMinuteAndThenLonger(t *testing.T) {
	const secondary = `{"message":"You have exceeded a secondary rate limit."}`
	eachCase(t, map[string]http.HandlerFunc{
		"a bare 429":             ht.Reply(429, ""),
		"a 429 with quota left":  ht.Reply(429, "", "X-RateLimit-Remaining", "9"),
		"a 403, secondary limit": ht.Reply(403, secondary),
		"a 429, secondary limit": ht.Reply(429, secondary),
	}, func(t *testing.T, limited http.HandlerFunc) {
		waits := func(t *testing.T, handlers script, opts ...retry.Option) (all []time.Duration) {
			s := ht.Piped(t, ht.HTTP1, handlers...)
			noJitter := retry.WithRand(func() float64 { return 0 })
			wantStatus(t, client(s.Transport, httpx.WithClassifier(httpx.GitHubRateLimit), httpx.WithRetry(append(opts, noJitter)...)), get(t, s.URL), 200)
			for i, r := range s.Requests()[1:] {
				all = append(all, r.At-s.Requests()[i].At)
			}
			return all
		}
		t.Run("once", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tu.Equal(t, "waits", waits(t, script{limited, ht.OK}), []time.Duration{time.Minute})
			})
		})
		t.Run("repeated", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := waits(t, script{limited, limited, limited, ht.OK}, retry.WithMaxRetryAfter(time.Hour))
				if len(got) != 3 || got[0] != time.Minute || got[1] <= got[0] || got[2] <= got[1] {
					t.Errorf("waited %v, want a minute and then longer each time", got)
				}
			})
		})
	})
}
