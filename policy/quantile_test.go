package policy_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

// feed reports n attempts to q, a second apart.
func feed(q *policy.Quantile, c *clock.Fake, n int, kind policy.Kind, result func() policy.Result) {
	a := policy.Attempt{Kind: kind, Clock: c}
	for range n {
		c.Advance(sec)
		ticket, _ := q.Admit(context.Background(), a)
		q.Report(context.Background(), a, ticket, result())
	}
}

func always(o policy.Outcome, took time.Duration) func() policy.Result {
	return func() policy.Result { return policy.Result{Outcome: o, Took: took} }
}

func TestQuantileKnowsNothingBefore20Answers(t *testing.T) {
	q, c := policy.NewQuantile(0.95), clock.NewFake()
	feed(q, c, 100, policy.First, always(policy.Failure, ms))
	feed(q, c, 1, policy.First, always(policy.Success, time.Minute))
	feed(q, c, 18, policy.First, always(policy.Success, 10*ms))
	testutil.Equal(t, "delay", q.Delay(), clock.Never)
	feed(q, c, 1, policy.First, always(policy.Answered, 10*ms))
	testutil.Equal(t, "delay, with the straggler left out", q.Delay(), 10*ms)
}

// Latency is uniform up to top. Every slow original loses to a copy at once,
// so its true latency is never seen.
func TestQuantileFollowsLatencyThatHedgingHides(t *testing.T) {
	for _, share := range []float64{0.5, 0.9, 0.99} {
		q, c, source := policy.NewQuantile(share), clock.NewFake(), rand.New(rand.NewPCG(1, 1))
		for _, top := range []time.Duration{100 * ms, sec, 20 * ms} {
			feed(q, c, 20_000, policy.First, func() policy.Result {
				took := time.Duration(source.Int64N(int64(top)))
				if took > q.Delay() {
					return policy.Result{Outcome: policy.Abandoned, Took: q.Delay() + 1}
				}
				return policy.Result{Outcome: policy.Success, Took: took}
			})
			testutil.Between(t, "delay over the true quantile", float64(q.Delay())/float64(top)/share, 0.75, 1.25)
		}
	}
}

func TestQuantileIgnoresWhatSaysNothing(t *testing.T) {
	q, c := policy.NewQuantile(0.5), clock.NewFake()
	feed(q, c, 20, policy.First, always(policy.Success, 10*ms))
	feed(q, c, 100, policy.Hedge, always(policy.Success, ms))
	for _, o := range []policy.Outcome{policy.Failure, policy.Throttled, policy.Abandoned, policy.NotRun} {
		feed(q, c, 100, policy.First, always(o, ms))
	}
	testutil.Equal(t, "delay", q.Delay(), 10*ms)
}
