// Package backoff decides how long to wait before a retry.
//
// A [Strategy] is a pure function of a [Step]. The retry loop owns the
// previous delay and the randomness, so one strategy can serve any number of
// calls at once. Pick a curve, then wrap it in jitter so that callers who
// failed together do not return together:
//
//	backoff.FullJitter(backoff.Exponential(100*time.Millisecond, 10*time.Second))
//
// Arithmetic saturates. No input gives a negative delay, a delay above the
// limit, or a panic: a negative duration counts as zero, and a Step outside
// its stated ranges as the nearest one inside.
package backoff

import "time"

// A Step describes the wait being asked for.
type Step struct {
	Retry int           // which retry follows the wait, from 1
	Prev  time.Duration // what the strategy returned last time; 0 if this is its first
	Rand  float64       // a fresh random number in [0, 1)
	Err   error         // the failure that the wait follows; nil after a poll that said "not yet"
}

// A Strategy gives the wait before a retry. It must be safe for concurrent use.
type Strategy interface {
	Delay(Step) time.Duration
}

// Func makes a [Strategy] of a function.
type Func func(Step) time.Duration

// Delay returns f(s), or zero if that is negative or f is nil.
func (f Func) Delay(s Step) time.Duration {
	if f == nil {
		return 0
	}
	return max(f(s), 0)
}

// saturate converts ns to a duration in [0, limit]. NaN gives zero.
func saturate(ns float64, limit time.Duration) time.Duration {
	switch {
	case !(ns > 0) || limit <= 0:
		return 0
	case ns >= float64(limit):
		return limit
	}
	return time.Duration(ns)
}
