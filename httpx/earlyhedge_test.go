package httpx_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
)

// A preempted context holds up its first user, as a busy scheduler may.
type preempted struct {
	context.Context
	used atomic.Bool
}

func (c *preempted) Done() <-chan struct{} {
	if !c.used.Swap(true) {
		time.Sleep(15 * ms)
	}
	return c.Context.Done()
}

func TestAHedgeMayStartBeforeTheOriginalIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Late(8*ms, ht.OK))
		c := client(s.Transport, httpx.WithHedge(10*ms), httpx.WithHostPolicies(nil))
		wantBody(t, c, request(&preempted{Context: t.Context()}, "GET", s.URL, nil), []byte("ok"))
	})
}
