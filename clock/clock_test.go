package clock_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
)

func TestRealFollowsPackageTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.Real()
		start := time.Now()
		ctx, cancel := c.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		fired := make(chan time.Duration, 1)
		c.AfterFunc(2*time.Second, func() { fired <- time.Since(start) })

		testutil.Is(t, c.Sleep(ctx, time.Second), nil)
		testutil.Equal(t, "slept", c.Now().Sub(start), time.Second)
		testutil.Is(t, c.Sleep(ctx, time.Hour), context.DeadlineExceeded)
		testutil.Is(t, c.Sleep(ctx, 0), context.DeadlineExceeded)
		testutil.Equal(t, "cut short at", time.Since(start), time.Minute)
		testutil.Equal(t, "fired at", <-fired, 2*time.Second)
	})
}
