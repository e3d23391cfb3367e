package backoff_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
)

func strategies(base, limit time.Duration, factor float64) map[string]backoff.Strategy {
	exponential := backoff.Exponential(base, limit)
	return map[string]backoff.Strategy{
		"constant":      backoff.Constant(limit),
		"linear":        backoff.Linear(base, limit),
		"fibonacci":     backoff.Fibonacci(base, limit),
		"exponential":   exponential,
		"exponentialBy": backoff.ExponentialBy(factor, base, limit),
		"full":          backoff.FullJitter(exponential),
		"equal":         backoff.EqualJitter(exponential),
		"decorrelated":  backoff.DecorrelatedJitter(base, limit),
		"full of nil":   backoff.FullJitter(nil),
		"equal of nil":  backoff.EqualJitter(backoff.Func(nil)),
	}
}

func TestAnyInputStaysInBounds(t *testing.T) {
	wild := rapid.OneOf(rapid.Float64Range(0, 3), rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}))
	rapid.Check(t, func(t *rapid.T) {
		base, limit := testutil.Duration().Draw(t, "base"), testutil.Duration().Draw(t, "limit")
		step := backoff.Step{Retry: rapid.Int().Draw(t, "retry"), Prev: testutil.Duration().Draw(t, "prev"), Rand: wild.Draw(t, "rand")}
		for name, s := range strategies(base, limit, wild.Draw(t, "factor")) {
			testutil.Between(t, name, s.Delay(step), 0, max(limit, 0))
		}
	})
}

func TestCurves(t *testing.T) {
	all := strategies(10, 100, 1.5)
	for name, want := range map[string][]time.Duration{
		"constant":      {100, 100, 100, 100, 100, 100, 100},
		"linear":        {10, 20, 30, 40, 50, 60, 70},
		"fibonacci":     {10, 10, 20, 30, 50, 80, 100},
		"exponential":   {10, 20, 40, 80, 100, 100, 100},
		"exponentialBy": {10, 15, 22, 33, 50, 75, 100},
	} {
		var got []time.Duration
		for i := range want {
			got = append(got, all[name].Delay(backoff.Step{Retry: i + 1}))
		}
		testutil.Equal(t, name, got, want)
		for _, retry := range []int{35, 63, 64, 92, 93, 1e6, math.MaxInt} {
			testutil.Equal(t, name+" at its limit", all[name].Delay(backoff.Step{Retry: retry}), 100)
		}
	}
}

// distance returns the largest gap between the distribution of s at a step and
// the uniform one on [lo, hi], capped at limit (Kolmogorov and Smirnov's test).
func distance(s backoff.Strategy, step backoff.Step, lo, hi, limit time.Duration) (gap float64) {
	const n = 2000
	source := rand.New(rand.NewPCG(1, 2))
	delays := make([]time.Duration, n)
	for i := range delays {
		step.Rand = source.Float64()
		delays[i] = s.Delay(step)
	}
	slices.Sort(delays)
	for i, d := range delays {
		want := min(float64(lo)+float64(hi-lo)*float64(i)/n, float64(limit))
		gap = max(gap, math.Abs(float64(d)-want)/float64(hi-lo))
	}
	return gap
}

func TestJitterIsUniform(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := testutil.Millis(1, 1000).Draw(t, "base")
		limit := base + testutil.Millis(0, 60_000).Draw(t, "headroom")
		step := backoff.Step{
			Retry: rapid.OneOf(rapid.IntRange(1, 12), rapid.SampledFrom([]int{35, 64, 1e6})).Draw(t, "retry"),
			Prev:  min(base+testutil.Millis(0, 60_000).Draw(t, "prev"), limit),
		}
		v := time.Duration(min(float64(base)*math.Pow(2, float64(step.Retry-1)), float64(limit)))
		prev := step.Prev
		if step.Retry == 1 {
			prev = base
		}
		all := strategies(base, limit, 2)
		for name, span := range map[string][2]time.Duration{"full": {0, v}, "equal": {v / 2, v}, "decorrelated": {base, 3 * prev}} {
			testutil.Between(t, name, distance(all[name], step, span[0], span[1], limit), 0, 0.04)
		}
	})
}

func TestJitterOverATinyRange(t *testing.T) {
	for span, want := range map[time.Duration][]time.Duration{0: {0, 0, 0}, 5: {0, 2, 4}} {
		var got []time.Duration
		for _, r := range []float64{0, 0.5, math.Nextafter(1, 0)} {
			got = append(got, backoff.FullJitter(backoff.Constant(span)).Delay(backoff.Step{Retry: 1, Rand: r}))
		}
		testutil.Equal(t, "delays", got, want)
	}
}
