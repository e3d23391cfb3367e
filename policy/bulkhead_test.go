package policy_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

func TestBulkheadAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			slots, wait := rapid.IntRange(1, 3).Draw(t, "slots"), time.Duration(rapid.IntRange(0, 3).Draw(t, "wait"))*sec
			c := clock.NewFake()
			d := &driver{policy: policy.NewBulkhead(slots, policy.WithSlotWait(wait)), clock: c}
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			type waiter struct {
				since  time.Time
				cancel func()
				answer chan error
			}
			var queue []waiter
			running := 0
			answer := func(want error) {
				testutil.Is(t, <-queue[0].answer, want)
				queue = queue[1:]
			}
			t.Repeat(map[string]func(*rapid.T){
				"ask": func(*rapid.T) {
					ctx, cancel := context.WithCancel(ctx)
					w := waiter{c.Now(), cancel, make(chan error, 1)}
					go func() { _, err := d.admit(ctx, policy.First); w.answer <- err }()
					queue = append(queue, w)
				},
				"report": func(t *rapid.T) {
					if running == 0 {
						t.Skip()
					}
					running--
					d.policy.Report(ctx, policy.Attempt{}, 0, policy.Result{Outcome: rapid.SampledFrom(everyOutcome).Draw(t, "outcome")})
				},
				"cancel": func(t *rapid.T) {
					if len(queue) == 0 {
						t.Skip()
					}
					queue[0].cancel()
					answer(context.Canceled)
				},
				"advance": func(*rapid.T) { c.Advance(sec) },
				"": func(t *rapid.T) {
					synctest.Wait()
					for ; len(queue) > 0 && running < slots; running++ {
						answer(nil)
					}
					for len(queue) > 0 && c.Now().Sub(queue[0].since) >= wait {
						answer(policy.ErrFull)
					}
					for _, w := range queue {
						testutil.Equal(t, "answers to a waiter", len(w.answer), 0)
					}
				},
			})
		})
	})
}
