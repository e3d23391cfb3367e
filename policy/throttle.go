package policy

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// ErrThrottled is the reason when a [Throttle] refuses an attempt. That is the
// client's own doing; for a server that says to slow down, see [Throttled].
var ErrThrottled = errors.New("throttled by the client")

// throttleFloor is the fewest finished attempts on which a Throttle acts.
const throttleFloor = 20

// throttleMargin keeps a Throttle shedding in a steady overload, where the share
// of failures hovers around the 1 − 1/K that it aims for. Were each dip taken
// for a recovery, all the traffic would pass for the length of a round trip.
const throttleMargin = 0.8

// A Throttle sheds load at the client in proportion to what the server is
// turning away. It refuses an attempt, first ones too, with probability
//
//	max(0, (requests − K·accepts) / (requests + 1))
//
// over a sliding window, where requests are the attempts that finished or that
// it refused, and accepts are those with a healthy outcome. It refuses nothing
// while fewer than 20 attempts in the window have finished.
//
// Nor does it while the server is well: while at most 0.8 × (1 − 1/K) of those
// that finished were unhealthy, which is 40% by default. So shedding ends
// within one window of an outage, however many attempts were refused in it.
type Throttle struct {
	k float64

	troubled atomic.Bool // the window holds an unhealthy attempt; if not, Admit takes no lock

	mu     sync.Mutex
	window window
}

// A ThrottleOption configures [NewThrottle].
type ThrottleOption func(*Throttle)

// NewThrottle returns a throttle with an empty window.
func NewThrottle(opts ...ThrottleOption) *Throttle {
	return apply(&Throttle{k: 2, window: window{span: 30 * time.Second}}, opts)
}

// WithMultiplier sets K: the server is sent about K attempts for each that it
// accepts. The default is 2.
func WithMultiplier(k float64) ThrottleOption {
	require(k >= 1 && !math.IsInf(k, 0), "WithMultiplier", "must be finite and at least 1")
	return func(t *Throttle) { t.k = k }
}

// WithWindow sets how far back the throttle looks. The default is 30 s.
func WithWindow(d time.Duration) ThrottleOption {
	require(d > 0, "WithWindow", "must be positive")
	return func(t *Throttle) { t.window.span = d }
}

// Admit implements [Policy].
func (t *Throttle) Admit(_ context.Context, a Attempt) (Ticket, error) {
	if !t.troubled.Load() {
		return 0, nil
	}
	now := a.Clock.Now()
	sum := t.count(now, tally{})
	requests := float64(sum.finished() + sum.refused)
	chance := (requests - t.k*float64(sum.healthy)) / (requests + 1)
	if sum.finished() < throttleFloor || t.well(sum) || chance <= 0 || a.Rand() >= chance {
		return 0, nil
	}
	t.count(now, tally{refused: 1})
	return 0, ErrThrottled
}

// Report implements [Policy].
func (t *Throttle) Report(_ context.Context, a Attempt, _ Ticket, r Result) {
	if r.Outcome != NotRun && r.Outcome != Abandoned {
		t.count(a.Clock.Now(), tallyOf(r.Outcome))
	}
}

func (t *Throttle) count(now time.Time, n tally) tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := t.window.add(now, n)
	if troubled := sum.unhealthy > 0; troubled != t.troubled.Load() {
		t.troubled.Store(troubled)
	}
	return sum
}

func (t *Throttle) well(sum tally) bool {
	return float64(sum.unhealthy) <= throttleMargin*(1-1/t.k)*float64(sum.finished())
}
