package retry

import (
	"fmt"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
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
	left, outOfTime := c.timeLeft()
	c.step.Retry++
	c.step.Rand = c.rand()
	switch {
	case hint > c.maxHint:
		return 0, fmt.Errorf("%w: the server asked for a wait of %v, more than WithMaxRetryAfter(%v)", ErrExhausted, hint, c.maxHint)
	case hint > 0 && hint >= left:
		return 0, fmt.Errorf("the server asked for a wait of %v: %w", hint, outOfTime)
	case c.final || left <= 0:
		return 0, outOfTime
	case hint > 0:
		spread := min(hint/5, left-hint-c.room(hint))
		// FullJitter keeps a wild WithRand, or a negative spread, from shortening the hint.
		return hint + backoff.FullJitter(backoff.Constant(spread)).Delay(c.step), nil
	}
	c.step.Prev = max(c.backoff.Delay(c.step), 0)
	if delay, ok := c.fit(c.step.Prev, left); ok {
		return delay, nil
	}
	return 0, outOfTime
}

// fit shortens a backoff that would leave the next attempt too little of the
// time left, and reports whether that attempt can be made at all.
func (c *call) fit(delay, left time.Duration) (time.Duration, bool) {
	latest := left - c.room(delay)
	switch {
	case delay <= latest || left == clock.Never:
		return delay, true
	case left > c.took:
		c.final = true
		return max(latest, 0), true
	}
	return delay, delay < left // no room for one as slow as the last, but it may be quicker
}

// room returns the time to keep for an attempt that follows the given wait.
func (c *call) room(wait time.Duration) time.Duration {
	return c.took + c.took/4 + min(wait, timerSlack)
}

// timeLeft returns the time to the nearer of the call's two deadlines, and the
// reason to give for stopping short of it.
func (c *call) timeLeft() (left time.Duration, reason error) {
	left = clock.Never
	if c.timed {
		left = c.clock.TimeLeft(c.ctx)
	}
	if c.elapsed > 0 {
		if own := c.deadline.Sub(c.clock.Now()); own < left {
			return own, errElapsed
		}
	}
	return left, errDeadline
}
