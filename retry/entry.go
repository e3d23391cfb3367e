package retry

import (
	"context"
	"errors"
)

// An entry is an attempt that has ended.
type entry struct {
	result
	try          Try // nil unless it was sent
	copy, yields bool
}

// challenge puts e in best if it is the better of the two, and returns the loser. Once the
// race is decided, only a success can change its result.
func (e *entry) challenge(best *entry, decided bool) (loser Try) {
	loser = e.try
	switch {
	case decided && (e.rank() != success || best.rank() == success):
	case e.reason != nil && best.try != nil: // cut short, so the earlier result says more
		if best.rank() == failure || errors.Is(e.reason, context.Canceled) {
			best.stop, best.reason = e.stop, e.reason
		}
	case e.rank() > best.rank(), e.rank() == best.rank() && (e.rank() == failure || !e.copy):
		loser, *best = best.try, *e
	}
	return loser
}

// A rank orders the results of a race.
type rank uint8

const (
	failure rank = iota // the latest stands
	yielded             // the original's stands, or else the first
	answer
	success
)

func (e *entry) rank() rank {
	switch {
	case e.stop != Succeeded && (e.stop != NotRetried || !e.outcome.Healthy()):
		return failure
	case e.yields:
		return yielded
	case e.stop == NotRetried:
		return answer
	}
	return success
}
