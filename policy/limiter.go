package policy

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retrykit/retrykit/policy/internal/capacity"
)

// ErrLimited is the reason when a [Limiter] had no room for an attempt in time.
var ErrLimited = errors.New("concurrency limit reached")

const (
	// maxLimitWaiters bounds the queue of one limiter.
	maxLimitWaiters = 20_000

	// rampWait is the longest that an attempt is held back from a server that
	// has shown no overload, as when long polls fill the first limit. A slow
	// server gets ten round trips.
	rampWait = 5 * time.Second

	// standingWait is the least wait in a standing queue, so that a fast server
	// still has a waiter at hand for each free place.
	standingWait = 50 * time.Millisecond
)

// A Limiter is a [Bulkhead] that finds its own size: the number of attempts at
// once that the server can take before they queue or fail there.
//
// While the server is healthy it refuses nothing. It only spreads a burst over
// a few round trips, starting from 20 attempts at once. When latency doubles it
// halves the attempts in flight, to see whether they are the cause. If so, or
// after 10 failures in a row, the server is overloaded: attempts over the limit
// wait, and end with [ErrLimited] after a second.
//
// The newest waiter goes first, so that under overload some calls are quick
// and not all are late. At most 20,000 wait, and a hedge never does.
type Limiter struct {
	wait    time.Duration
	ownWait bool

	mu       sync.Mutex
	search   capacity.Search
	inFlight int
	waiters  list.List // of *limitWaiter, the newest last
	standing bool      // the queue has not been empty since an attempt waited in vain
}

type limitWaiter struct {
	wake   context.CancelFunc
	ticket Ticket // 0 until it is admitted
}

// A LimiterOption configures [NewLimiter].
type LimiterOption func(*Limiter)

// NewLimiter returns a limiter that knows nothing of its server yet.
func NewLimiter(opts ...LimiterOption) *Limiter {
	return apply(&Limiter{wait: time.Second, search: capacity.NewSearch()}, opts)
}

// WithLimitWait sets how long an attempt waits for room; zero is not at all.
// The default is 1 s, and longer while the limiter is testing for overload.
// No attempt waits for more than half the time that its call has left.
func WithLimitWait(d time.Duration) LimiterOption {
	require(d >= 0, "WithLimitWait", "must not be negative")
	return func(l *Limiter) { l.wait, l.ownWait = d, true }
}

// A LimiterState is a reading of a [Limiter], for gauges.
type LimiterState struct {
	Limit      int  // how many attempts may run at once
	InFlight   int  // how many do
	Waiting    int  // how many wait for room
	Overloaded bool // the server has been found to be at its capacity
}

// State returns the limiter's present state.
func (l *Limiter) State() LimiterState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return LimiterState{l.search.Limit(), l.inFlight, l.waiters.Len(), l.search.Phase() == capacity.Overloaded}
}

// Admit implements [Policy]. The ticket numbers the admission.
func (l *Limiter) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight >= l.search.Limit() {
		l.search.Full(a.Clock, l.inFlight)
		l.release(a)
	}
	if l.inFlight < l.search.Limit() {
		l.standing = false
		return l.start(a), nil
	}
	if a.Kind != Hedge && l.waiters.Len() < maxLimitWaiters {
		if ticket := l.queue(ctx, a); ticket != 0 {
			return ticket, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if l.search.Phase() == capacity.Healthy {
		return l.start(a), nil
	}
	return 0, ErrLimited
}

// queue waits for room, and returns 0 if none came. It unlocks l.mu meanwhile.
func (l *Limiter) queue(ctx context.Context, a Attempt) Ticket {
	left := a.Clock.TimeLeft(ctx)
	asleep, wake := context.WithCancel(ctx)
	defer wake()
	w := &limitWaiter{wake: wake}
	defer l.waiters.Remove(l.waiters.PushBack(w))

	// The phase may change, so a long wait is taken in steps.
	for waited := time.Duration(0); asleep.Err() == nil; {
		step := min(l.patience(left)-waited, l.wait)
		if step <= 0 {
			break
		}
		l.mu.Unlock()
		_ = a.Clock.Sleep(asleep, step) // ends early with room, or with ctx
		l.mu.Lock()
		waited += step
		l.standing = l.standing || waited >= l.wait && w.ticket == 0 && asleep.Err() == nil && l.search.Phase() == capacity.Overloaded
	}
	return w.ticket
}

// patience returns how long in all an attempt may wait, in the present phase.
func (l *Limiter) patience(left time.Duration) time.Duration {
	wait, ramp := l.wait, max(rampWait, 10*l.search.Usual())
	switch phase := l.search.Phase(); {
	case phase == capacity.Healthy && l.ownWait:
		return min(wait, ramp, left/4)
	case phase == capacity.Healthy:
		return min(ramp, left/4)
	case phase == capacity.Testing && !l.ownWait:
		wait = max(rampWait, l.search.TestTime())
	case l.standing && !l.ownWait:
		// Newer attempts will keep passing this one, so it may as well know soon.
		wait = min(wait, max(4*l.search.Usual(), standingWait))
	}
	return min(wait, left/2)
}

// Report implements [Policy].
func (l *Limiter) Report(_ context.Context, a Attempt, t Ticket, r Result) {
	end := capacity.End{Number: int64(t), Took: r.Took, Healthy: r.Outcome.Healthy(), Failed: r.Outcome == Failure || r.Outcome == Throttled}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.search.End(a.Clock, end, l.inFlight, l.waiters.Len() > 0)
	l.inFlight--
	l.release(a)
}

// release admits waiters while there is room.
func (l *Limiter) release(a Attempt) {
	for l.inFlight < l.search.Limit() && l.waiters.Len() > 0 {
		w := l.waiters.Remove(l.waiters.Back()).(*limitWaiter)
		w.ticket = l.start(a)
		w.wake()
	}
}

func (l *Limiter) start(a Attempt) Ticket {
	l.inFlight++
	return Ticket(l.search.Start(a.Clock, l.inFlight))
}
