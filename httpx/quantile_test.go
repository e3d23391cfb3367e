package httpx_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestHedgeQuantileLearnsTheDelayOfEachHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
			took := 50 * time.Millisecond
			if req.URL.Path == "/slow" && req.URL.Host != "b" {
				took = time.Second
			}
			select {
			case <-time.After(took):
				return replyOf(200)
			case <-req.Context().Done():
				return nil, req.Context().Err()
			}
		}}
		client := inner.client(twoMembers, httpx.WithHedgeQuantile(0.95))
		timed := func(method, url string) time.Duration {
			req, _ := http.NewRequest(method, url, nil)
			began := time.Now()
			_, err := client.Do(req)
			testutil.Is(t, err, nil)
			return time.Since(began)
		}
		testutil.Equal(t, "before it has learned", timed("GET", "http://svc/slow"), time.Second)
		for range 19 {
			timed("GET", "http://svc/")
		}
		testutil.Equal(t, "afterwards", timed("GET", "http://svc/slow"), 100*time.Millisecond)
		sent := len(inner.seen)
		timed("POST", "http://svc/slow")
		timed("GET", "http://other/slow")
		testutil.Equal(t, "requests for a POST, and for another host", len(inner.seen)-sent, 2)
	})
}

// A learned delay can be so short that the copy is sent before the original.
func TestACopyThatOvertakesTheOriginalIsAnAttemptOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := &drowsy{Context: t.Context()}
		lull := policy.Funcs{Before: func(_ context.Context, a policy.Attempt) error {
			ctx.nap.Store(a.Kind == policy.First)
			return nil
		}}
		transport := httpx.NewTransport(new(cluster), httpx.WithHedge(time.Microsecond), httpx.WithRetry(retry.WithPolicy(lull)))
		req, _ := http.NewRequestWithContext(ctx, "GET", "http://host/", nil)
		if resp, err := transport.RoundTrip(req); err != nil || resp == nil || ctx.nap.Load() {
			t.Fatalf("got %v, %v", resp, err)
		}
	})
}

// A drowsy context holds up the next goroutine that derives another from it.
type drowsy struct {
	context.Context
	nap atomic.Bool
}

func (c *drowsy) Done() <-chan struct{} {
	if c.nap.Swap(false) {
		time.Sleep(time.Second)
	}
	return c.Context.Done()
}
