package backoff

import (
	"math"
	"time"
)

// Constant waits d before every retry.
func Constant(d time.Duration) Strategy {
	return Func(func(Step) time.Duration { return d })
}

// Linear waits step, 2·step, 3·step and so on, up to limit.
func Linear(step, limit time.Duration) Strategy {
	return Func(func(s Step) time.Duration { return times(step, int64(max(s.Retry, 1)), limit) })
}

// Fibonacci waits base, base, 2·base, 3·base, 5·base and so on, up to limit.
func Fibonacci(base, limit time.Duration) Strategy {
	return Func(func(s Step) time.Duration {
		const lastThatFits = 92 // in an int64
		if s.Retry > lastThatFits {
			return times(base, math.MaxInt64, limit)
		}
		prev, n := int64(0), int64(1)
		for range max(s.Retry, 1) - 1 {
			prev, n = n, prev+n
		}
		return times(base, n, limit)
	})
}

// Exponential waits base, 2·base, 4·base and so on, up to limit.
func Exponential(base, limit time.Duration) Strategy {
	return Func(func(s Step) time.Duration {
		const lastThatFits = 63 // in an int64
		if s.Retry > lastThatFits {
			return times(base, math.MaxInt64, limit)
		}
		return times(base, 1<<(max(s.Retry, 1)-1), limit)
	})
}

// ExponentialBy is [Exponential] with a factor other than 2. A factor below 1
// counts as 1.
func ExponentialBy(factor float64, base, limit time.Duration) Strategy {
	if !(factor > 1) {
		factor = 1
	}
	return Func(func(s Step) time.Duration {
		return saturate(float64(base)*math.Pow(factor, float64(max(s.Retry, 1)-1)), limit)
	})
}

// times returns n·d, for a positive n, kept within [0, limit].
func times(d time.Duration, n int64, limit time.Duration) time.Duration {
	switch {
	case d <= 0 || limit <= 0:
		return 0
	case time.Duration(n) > limit/d:
		return limit
	}
	return time.Duration(n) * d
}
