package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
)

// timerSlack allows for a sleep that ends late.
const timerSlack = 10 * time.Millisecond

// A schedule is how far a call has got through its attempts, its backoff and
// its time. It decides whether there is another attempt, and when.
type schedule struct {
	spent    int // attempts counted against the limit
	hidden   int // those of inner loops that were not
	step     backoff.Step
	deadline time.Time     // from WithMaxElapsed, on the call's clock
	took     time.Duration // by the last attempt, if it was timed
	final    bool          // the last wait was shortened, for one last attempt
	flexible bool          // the last wait was the default backoff
	waived   bool          // there was none, for an attempt elsewhere
	owed     time.Duration // the hint that was waived
}

// charge counts a round that did not end the call.
func (s *schedule) charge(set *settings, r *result, polling bool) {
	if r.runs == 0 { // a policy skipped it
		if s.waived { // there was nowhere else after all, so the wait is due
			r.hint = s.owed
		} else {
			s.spent++
		}
		return
	}
	if s.took-r.took > max(s.took/2, timerSlack) {
		s.final = false // it left much of the room that was kept for it
	}
	s.took, s.step.Err = r.took, r.err
	switch {
	case r.err == nil: // a poll that said "not yet"
		s.spent = 0
	case r.wasHealthy(set):
		s.restart(r)
		s.took = 0 // how long it stayed healthy says nothing of the next attempt
		s.deadline, s.final = set.clock.Now().Add(set.elapsed), false
	case r.progress:
		s.restart(r)
	case set.attempts == 0 && !polling:
		s.spent += max(r.runs, r.nested)
	default:
		s.spent += r.runs
		s.hidden += max(r.nested-r.runs, 0)
	}
}

// restart makes r, a round that made progress, the first of the call.
func (s *schedule) restart(r *result) {
	s.spent, s.step = r.runs, backoff.Step{Err: r.err}
}

// wasHealthy reports whether the attempt ran for as long as WithResetAfter asks.
func (r *result) wasHealthy(set *settings) bool {
	return set.resetAfter > 0 && r.took >= set.resetAfter && !r.timedOut
}

// next returns the wait before the attempt that follows r, or why there is none.
func (s *schedule) next(ctx context.Context, set *settings, r *result) (delay time.Duration, reason error) {
	if s.spent >= set.limit() {
		return 0, errAttempts
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	left, outOfTime := s.timeLeft(ctx, set)
	if s.flexible, s.waived, s.owed = false, r.elsewhere && left > 0, r.hint; s.waived {
		return 0, nil
	}
	s.step.Retry++
	s.step.Rand = set.rand()
	switch hint := r.hint; {
	case hint > set.maxHint:
		return 0, fmt.Errorf("%w: the server asked for a wait of %v, more than WithMaxRetryAfter(%v)", ErrExhausted, hint, set.maxHint)
	case hint > 0 && hint >= left:
		return 0, fmt.Errorf("the server asked for a wait of %v: %w", hint, outOfTime)
	case s.final || left <= 0:
		return 0, outOfTime
	case hint > 0:
		spread := min(hint/5, left-hint-s.room(hint))
		// FullJitter keeps a wild WithRand, or a negative spread, from shortening the hint.
		return hint + backoff.FullJitter(backoff.Constant(spread)).Delay(s.step), nil
	}
	s.step.Prev, s.flexible = max(set.backoff.Delay(s.step), 0), !set.ownBackoff
	if delay, ok := s.fit(s.step.Prev, left); ok {
		return delay, nil
	}
	return 0, outOfTime
}

// fit shortens a backoff that would leave the next attempt too little of the
// time left, and reports whether that attempt can be made at all.
func (s *schedule) fit(delay, left time.Duration) (time.Duration, bool) {
	latest := left - s.room(delay)
	switch {
	case delay <= latest || left == clock.Never:
		return delay, true
	case left > s.took:
		s.final = true
		return max(latest, 0), true
	}
	return delay, delay < left // no room for one as slow as the last, but it may be quicker
}

// room returns the time to keep for an attempt that follows the given wait.
func (s *schedule) room(wait time.Duration) time.Duration {
	return s.took + s.took/4 + min(wait, timerSlack)
}

// timeLeft returns the time to the nearer of the call's two deadlines, and the
// reason to give for stopping short of it.
func (s *schedule) timeLeft(ctx context.Context, set *settings) (left time.Duration, reason error) {
	left = set.clock.TimeLeft(ctx)
	if set.elapsed > 0 {
		if own := s.deadline.Sub(set.clock.Now()); own < left {
			return own, errElapsed
		}
	}
	return left, errDeadline
}
