package policy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrPaused is the reason when a call has too little time to sit out a [Pause].
var ErrPaused = errors.New("paused at the server's request")

// A Pause shares server hints, the waits that a server asks for. When one call is
// told to wait, every attempt through the Pause is held back until that time has
// passed, for a minute at most. A call that cannot wait that long ends at once
// with [ErrPaused].
//
// Each held attempt waits up to a tenth longer, so that they do not all return
// at one instant.
type Pause struct {
	limit time.Duration

	banned atomic.Bool // ban may be in force; while it is not, Admit takes no lock

	mu  sync.Mutex
	ban hold
}

// A PauseOption configures [NewPause].
type PauseOption func(*Pause)

// NewPause returns a Pause that holds nothing back yet.
func NewPause(opts ...PauseOption) *Pause { return apply(&Pause{limit: time.Minute}, opts) }

// WithMaxPause sets the longest that one hint holds calls back, however long
// it asks for. The default is one minute.
func WithMaxPause(d time.Duration) PauseOption {
	require(d > 0, "WithMaxPause", "must be positive")
	return func(p *Pause) { p.limit = d }
}

// Admit implements [Policy].
func (p *Pause) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	for p.banned.Load() {
		wait := p.remaining(a)
		if wait == 0 {
			break
		}
		left := a.Clock.TimeLeft(ctx)
		if wait >= left {
			return 0, fmt.Errorf("%w, for another %v", ErrPaused, wait)
		}
		spread := min(wait/10, p.limit-wait, (left-wait)/2)
		if err := a.Clock.Sleep(ctx, wait+time.Duration(a.Rand()*float64(spread))); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// remaining returns what is left of the ban, and lifts one that has passed.
func (p *Pause) remaining(a Attempt) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := p.ban.left(a.Clock.Now())
	if wait == 0 {
		p.ban = hold{}
		p.banned.Store(false)
	}
	return wait
}

// Revoked implements [Revoker]: consent lapses when a new hint comes into force.
func (p *Pause) Revoked(Ticket) bool { return p.banned.Load() }

// Report implements [Policy].
func (p *Pause) Report(_ context.Context, a Attempt, _ Ticket, r Result) {
	if r.RetryAfter <= 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, span := a.Clock.Now(), min(r.RetryAfter, p.limit)
	if span > p.ban.left(now) {
		p.ban = hold{now, span}
		p.banned.Store(true)
	}
}
