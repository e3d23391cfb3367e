package retry

import (
	"fmt"
	"math"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/policy"
)

// timerSlack allows for a sleep that ends late.
const timerSlack = 10 * time.Millisecond

// schedule returns the wait before the next attempt, or why there is none.
func (c *call) schedule(hint time.Duration) (delay time.Duration, reason error) {
	if c.spent >= c.limit() {
		return 0, errAttempts
	}
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	left := time.Duration(math.MaxInt64)
	if c.timed {
		left = c.attempt(policy.Retry).TimeLeft(c.ctx)
	}
	c.step.Retry++
	c.step.Rand = c.rand()
	switch {
	case hint > c.maxHint:
		return 0, fmt.Errorf("%w: the server asked for a wait of %v, more than WithMaxRetryAfter(%v)", ErrExhausted, hint, c.maxHint)
	case hint > 0 && hint >= left:
		return 0, fmt.Errorf("the server asked for a wait of %v: %w", hint, c.outOfTime())
	case c.final || left <= 0:
		return 0, c.outOfTime()
	case hint > 0:
		spread := min(hint/5, left-hint-c.room(hint))
		return hint + backoff.FullJitter(backoff.Constant(spread)).Delay(c.step), nil
	}
	c.step.Prev = max(c.backoff.Delay(c.step), 0)
	return c.fit(c.step.Prev, left)
}

// fit shortens a backoff that would leave the next attempt too little of the
// time left.
func (c *call) fit(delay, left time.Duration) (time.Duration, error) {
	latest := left - c.room(delay)
	switch {
	case delay <= latest || !c.timed:
		return delay, nil
	case left > c.took:
		c.final = true
		return max(latest, 0), nil
	case delay < left: // no room for one as slow as the last, but it may be quicker
		return delay, nil
	}
	return 0, c.outOfTime()
}

// room returns the time to keep for an attempt that follows the given wait.
func (c *call) room(wait time.Duration) time.Duration {
	return c.took + c.took/4 + min(wait, timerSlack)
}

// outOfTime returns the reason for whichever deadline comes first.
func (c *call) outOfTime() error {
	deadline, ok := c.ctx.Deadline()
	if !ok || c.elapsed > 0 && c.deadline.Sub(c.clock.Now()) < time.Until(deadline) {
		return errElapsed
	}
	return errDeadline
}
