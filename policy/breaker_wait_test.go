package policy_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestWaitingWorkersOutliveAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, outage = 50, 65 * sec
		breaker := policy.NewBreaker(policy.WithOpenWait(clock.Never), policy.WithProbes(2))
		opts := retry.Options(retry.Forever(), retry.WithPolicy(breaker), retry.WithBackoff(backoff.Constant(sec)))
		start := time.Now()
		var mu sync.Mutex
		var arrivals []time.Duration
		var group sync.WaitGroup
		for range workers {
			group.Go(func() {
				testutil.Is(t, retry.Do(t.Context(), func(context.Context) error {
					mu.Lock()
					arrivals = append(arrivals, time.Since(start))
					mu.Unlock()
					if time.Sleep(100 * ms); time.Since(start) < outage {
						return testutil.ErrBoom
					}
					return nil
				}, opts), nil)
			})
		}
		group.Wait()

		probes, rest := arrivals[workers:workers+8], arrivals[workers+8:]
		testutil.Equal(t, "probes", probes, []time.Duration{10100 * ms, 20200 * ms, 30300 * ms, 40400 * ms, 50500 * ms, 60600 * ms, 70700 * ms, 70800 * ms})
		testutil.Equal(t, "distinct instants at which the rest returned", len(slices.Compact(slices.Clone(rest))), workers-2)
		testutil.Between(t, "the last of them", slices.Max(rest), 71400*ms, 71900*ms)
	})
}

func TestHowAWaitEnds(t *testing.T) {
	trip := func(d *driver, _ *policy.Breaker) { d.try(5, policy.First, policy.Failure) }
	force := func(_ *driver, b *policy.Breaker) { b.ForceOpen() }
	hang := func(d *driver, b *policy.Breaker) {
		trip(d, b)
		time.Sleep(10 * sec)
		_, _ = d.admit(context.Background(), policy.First)
	}
	resetLater := func(d *driver, b *policy.Breaker) {
		force(d, b)
		time.AfterFunc(time.Minute, b.Reset)
	}
	for name, tt := range map[string]struct {
		prepare            func(*driver, *policy.Breaker)
		kind               policy.Kind
		patience, deadline time.Duration
		want               error
		took               time.Duration
	}{
		"the cooldown passes":           {trip, policy.First, 10 * sec, time.Hour, nil, 10 * sec},
		"it outlasts the wait":          {trip, policy.First, 9 * sec, time.Hour, policy.ErrOpen, 0},
		"it outlasts the deadline":      {trip, policy.Retry, clock.Never, 10 * sec, policy.ErrOpen, 0},
		"a hedge":                       {trip, policy.Hedge, clock.Never, time.Hour, policy.ErrOpen, 0},
		"a probe hangs":                 {hang, policy.First, clock.Never, time.Hour, nil, 10 * sec},
		"a probe outlasts the wait":     {hang, policy.First, 3 * sec, time.Hour, policy.ErrOpen, 3 * sec},
		"forced, until a reset":         {resetLater, policy.First, clock.Never, time.Hour, nil, time.Minute},
		"forced, beyond the wait":       {force, policy.First, time.Minute, time.Hour, policy.ErrOpen, time.Minute},
		"forced, beyond the call's end": {force, policy.First, clock.Never, time.Hour, context.DeadlineExceeded, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			breaker := policy.NewBreaker(policy.WithOpenWait(tt.patience))
			d := &driver{policy: breaker, clock: clock.Real()}
			tt.prepare(d, breaker)
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			start := time.Now()
			_, err := d.admit(ctx, tt.kind)
			testutil.Is(t, err, tt.want)
			testutil.Equal(t, name, time.Since(start), tt.took)
		})
	}
}
