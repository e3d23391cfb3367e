package backoff

import (
	"math"
	"time"
)

// FullJitter waits a uniformly random time between zero and the delay of s.
// It spreads callers the most, and is the default.
func FullJitter(s Strategy) Strategy {
	if missing(s) {
		return Func(nil)
	}
	return Func(func(step Step) time.Duration { return uniform(0, s.Delay(step), step.Rand) })
}

// EqualJitter waits a uniformly random time between half the delay of s and
// all of it. Use it where a retry must never come at once.
func EqualJitter(s Strategy) Strategy {
	if missing(s) {
		return Func(nil)
	}
	return Func(func(step Step) time.Duration {
		d := s.Delay(step)
		return uniform(d/2, d, step.Rand)
	})
}

// DecorrelatedJitter waits a uniformly random time between base and three
// times the previous wait, up to limit. On the first retry, base stands in for
// the previous wait.
func DecorrelatedJitter(base, limit time.Duration) Strategy {
	base = max(base, 0)
	return Func(func(step Step) time.Duration {
		prev := base
		if step.Retry > 1 {
			prev = max(step.Prev, base)
		}
		return min(uniform(base, times(prev, 3, math.MaxInt64), step.Rand), limit)
	})
}

// missing reports whether there is no strategy to add jitter to. The result is
// then a nil Func, which retry.WithBackoff rejects.
func missing(s Strategy) bool {
	f, isFunc := s.(Func)
	return s == nil || isFunc && f == nil
}

// uniform maps r in [0, 1) onto [lo, hi].
func uniform(lo, hi time.Duration, r float64) time.Duration {
	return lo + saturate(r*float64(hi-lo), hi-lo)
}
