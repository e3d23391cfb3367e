package httpx_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// evenly makes n GETs at the given gap, and waits for them. It calls each, if
// that is not nil, before each one.
func evenly(t *testing.T, c *http.Client, url string, n int, gap time.Duration, each func()) {
	var calls sync.WaitGroup
	ctx := unhurried(t)
	for range n {
		if each != nil {
			each()
		}
		calls.Go(func() { callOK(ctx, c, "GET", url) })
		time.Sleep(gap)
	}
	calls.Wait()
}

// A host that is down gets about 10 extra requests, and one more each second.
func TestWhatIsNoRealSuccessEarnsNoRetries(t *testing.T) {
	const calls = 1000
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		hops    int
	}{
		"every reply dies after 100 bytes": {cut(100, v1), 1},
		"a redirect stands before the 503": {byPath(map[string]http.HandlerFunc{"/": ht.Reply(301, "", "Location", "/b"), "/b": ht.Unavailable}), 2},
	} {
		for _, gap := range []time.Duration{0, 10 * ms} {
			t.Run(name+"/"+gap.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s, start := ht.Piped(t, ht.HTTP1, tt.handler), time.Now()
					evenly(t, client(s.Transport), s.URL, calls, gap, nil)
					tu.Between(t, "extra requests", s.Count()-tt.hops*calls, 10, 12+int(time.Since(start)/sec))
				})
			})
		}
	}
}

func TestALargeErrorPageHoldsFewConnections(t *testing.T) {
	page := strings.Repeat("x", 100<<10)
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Reply(503, page))
		tap, peak, c := tapWires(s), 0, client(s.Transport)
		evenly(t, c, s.URL, 500, 2*ms, func() { peak = max(peak, int(tap.open.Load())) })
		tu.Between(t, "connections open at once", peak, 1, 99)

		// The slots have come back, so a later call that ends on a held page gets all of it.
		refused := httpx.Override(t.Context(), httpx.WithRetry(retry.WithPolicy(policy.Funcs{Before: refuseRetry})))
		time.Sleep(time.Minute)
		want(t, c, request(refused, "GET", s.URL, nil), answer{503, 1, page})
	})
}

func refuseRetry(_ context.Context, a policy.Attempt) error {
	if a.Kind == policy.Retry {
		return policy.ErrOpen
	}
	return nil
}
