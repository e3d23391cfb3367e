package policy

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// ErrBudget is the reason when a [Budget] had no token for a call's last retry.
var ErrBudget = errors.New("retry budget is empty")

var errBudgetSkip = fmt.Errorf("%w: %w", ErrSkip, ErrBudget)

// A Budget bounds retries and hedges, never first attempts, so that a server
// that is down gets about 50 extra requests plus 2 a second.
//
// It is a bucket of tokens. A retry takes one, and gives it back if it
// succeeds, so only wasted retries cost anything. A retry that finds none
// waits its turn; if none comes, that attempt is skipped, and the call backs
// off and asks again. So a few probes go out during an outage, and afterwards
// the waiting calls follow as fast as they succeed, unless rising latency
// shows that they are queueing at the server.
//
// A hedge never waits for a token and never gives one back.
type Budget struct {
	size, perSecond float64
	wait            time.Duration

	full atomic.Bool // a success has nothing to add, and needs no lock

	mu       sync.Mutex
	tokens   float64
	clock    clock.Clock // of the latest attempt
	refilled time.Time
	waiters  list.List   // of *waiter: at most one for each attempt in progress
	timer    clock.Timer // brings the next token while there are waiters
	income   income
}

type waiter struct {
	wake    context.CancelFunc
	granted bool
}

// A BudgetOption configures [NewBudget].
type BudgetOption func(*Budget)

// NewBudget returns a full budget.
func NewBudget(opts ...BudgetOption) *Budget {
	b := apply(&Budget{size: 50, perSecond: 2, wait: time.Second, income: income{perSuccess: 0.15}}, opts)
	b.tokens = b.size
	b.full.Store(true)
	return b
}

// WithTokens sets the size of the bucket. The default is 50.
func WithTokens(n int) BudgetOption {
	require(n > 0, "WithTokens", "must be positive")
	return func(b *Budget) { b.size = float64(n) }
}

// WithTokensPerSuccess sets what each healthy answer adds. The default is 0.15.
func WithTokensPerSuccess(n float64) BudgetOption {
	require(n >= 0 && !math.IsInf(n, 0), "WithTokensPerSuccess", "must be finite and not negative")
	return func(b *Budget) { b.income.perSuccess = n }
}

// WithTokensPerSecond sets what time adds. The default is 2.
func WithTokensPerSecond(n float64) BudgetOption {
	require(n >= 0 && !math.IsInf(n, 0), "WithTokensPerSecond", "must be finite and not negative")
	return func(b *Budget) { b.perSecond = n }
}

// WithTokenWait sets how long a retry waits for a token. The default is 1 s.
// Zero is fail-fast: a retry that finds no token ends its call.
func WithTokenWait(d time.Duration) BudgetOption {
	require(d >= 0, "WithTokenWait", "must not be negative")
	return func(b *Budget) { b.wait = d }
}

// Tokens returns how many tokens are in the bucket, for a gauge.
func (b *Budget) Tokens() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.clock != nil {
		b.add(b.clock, b.clock.Now(), 0)
	}
	return b.tokens
}

// Admit implements [Policy]. The ticket is the attempt's start time, if it is
// one of those whose latency is sampled.
func (b *Budget) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	if a.Kind != First {
		if err := b.take(ctx, a); err != nil {
			return 0, err
		}
	} else if b.full.Load() && !b.income.latency.wanted(a.Rand) {
		return 0, nil
	}
	return Ticket(a.Clock.Now().UnixNano()), nil
}

// take removes a token, waiting for one if the attempt may.
func (b *Budget) take(ctx context.Context, a Attempt) error {
	// Stop short of the deadline, so that the call ends with its last failure
	// and not with the context's error.
	wait := min(b.wait, a.Clock.TimeLeft(ctx)/10*9)
	now := a.Clock.Now()

	b.mu.Lock()
	b.add(a.Clock, now, 0)
	if b.tokens >= 1 { // so no one is waiting
		b.tokens--
		b.full.Store(false)
		b.mu.Unlock()
		return nil
	}
	if b.wait == 0 || a.Kind == Hedge {
		b.mu.Unlock()
		return ErrBudget
	}
	asleep, wake := context.WithCancel(ctx)
	defer wake()
	w := &waiter{wake: wake}
	place := b.waiters.PushBack(w)
	b.watch()
	b.mu.Unlock()

	_ = a.Clock.Sleep(asleep, wait) // ends early with a token, or with ctx

	b.mu.Lock()
	defer b.mu.Unlock()
	if w.granted {
		return nil
	}
	b.waiters.Remove(place)
	b.watch()
	if err := ctx.Err(); err != nil {
		return err
	}
	return errBudgetSkip
}

// Report implements [Policy].
func (b *Budget) Report(_ context.Context, a Attempt, t Ticket, r Result) {
	if t == 0 && r.Outcome.Healthy() && b.full.Load() {
		return
	}
	now := a.Clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(a.Clock, now, b.income.earn(a.Kind, r.Outcome, t, now, b.waiters.Len() > 0))
}

// add puts in n tokens and those that time has brought. Waiters are served
// before the bucket is capped, so that the number in flight can grow.
func (b *Budget) add(c clock.Clock, now time.Time, n float64) {
	// Goroutines read the clock and take the lock in different orders, so a
	// small step back is ignored. After a large one, counting starts afresh.
	if elapsed := now.Sub(b.refilled); elapsed > 0 || elapsed < -time.Second {
		n += max(elapsed.Seconds(), 0) * b.perSecond
		b.refilled = now
	}
	b.clock = c
	b.tokens += n
	for ; b.tokens >= 1 && b.waiters.Len() > 0; b.tokens-- {
		w := b.waiters.Remove(b.waiters.Front()).(*waiter)
		w.granted = true
		w.wake()
	}
	b.tokens = min(b.tokens, b.size)
	b.full.Store(b.tokens == b.size)
	b.watch()
}

// watch keeps a timer for the next token exactly while there are waiters.
func (b *Budget) watch() {
	switch waiting := b.waiters.Len() > 0; {
	case !waiting && b.timer != nil:
		b.timer.Stop()
		b.timer = nil
	case waiting && b.timer == nil && b.perSecond > 0:
		due := min((1-b.tokens)/b.perSecond, time.Hour.Seconds())
		var timer clock.Timer
		timer = b.clock.AfterFunc(max(time.Duration(due*float64(time.Second))+1, time.Millisecond), func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.timer == timer {
				b.timer = nil
				b.add(b.clock, b.clock.Now(), 0)
			}
		})
		b.timer = timer
	}
}
