package policy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

// ErrBudget is the reason when a [Budget] had no token for a call's last retry.
var ErrBudget = errors.New("retry budget is empty")

var errBudgetSkip = fmt.Errorf("%w: %w", ErrSkip, ErrBudget)

// A Budget bounds retries and hedges, never first attempts, so that a server
// that is down gets about 10 extra requests plus 1 a second.
//
// It is a bucket of tokens. A retry takes one, and earns two if it succeeds. A
// retry that finds none waits its turn; if none comes, that attempt is skipped,
// and the call backs off and asks again. When the server is back, the waiting
// calls follow at a steady pace, unless rising latency shows that they are
// queueing there.
//
// While the server's latest answer is a failure, a budget also holds retries
// back, for up to 2, 3 and then 8 s, so that four attempts outlast a restart.
// Any success ends the hold, and a call's first retry is not held if a token
// is free. Nor is any retry whose wait was chosen by the caller or the server.
//
// A hedge never waits for a token and never gives one back.
type Budget struct {
	patience   patience
	maxWaiters int

	sampler latency.Sampler
	idle    atomic.Bool // a healthy first attempt changes nothing, and needs no lock

	mu       sync.Mutex
	clock    clock.Clock // of the latest attempt
	bucket   bucket
	income   income
	lateness lateness
	pace     pace
	reminder reminder // set while a waiter needs only time
	queue    queue
	routes   routes
}

// Tokens returns how many tokens are in the bucket, for a gauge. After an
// attempt that [Attempt.Undoes] a success, it may be negative.
func (b *Budget) Tokens() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.clock != nil {
		b.advance(b.clock, latency.Now(b.clock))
	}
	return b.bucket.tokens
}

// Admit implements [Policy]. The ticket is the attempt's start, if it is timed.
func (b *Budget) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	if a.Kind == First {
		return Ticket(b.sampler.Pick(a.Clock)), nil
	}
	if err := b.take(ctx, a); err != nil {
		return 0, err
	}
	return Ticket(latency.Now(a.Clock)), nil
}

// take removes a token, waiting for one if the attempt may.
func (b *Budget) take(ctx context.Context, a Attempt) error {
	now, route := latency.Now(a.Clock), routeOf(a)
	b.mu.Lock()
	if a.Undoes {
		b.bucket.undo(b.income.perSuccess)
	}
	b.advance(a.Clock, now)

	l, stretched := promptLane, b.patience.stretches(a)
	if b.routes.broken(route) {
		l = brokenLane
	} else if stretched {
		l = heldLane
	}
	held := stretched && b.income.failing() && a.Number > 2
	if ahead := b.next(); !held && (ahead == nil || ahead.lane > l) && b.spend(now, l) {
		b.mu.Unlock()
		return nil
	}
	usual, spare := time.Duration(b.lateness.usual.Value()), b.bucket.tokens >= 1
	b.mu.Unlock()
	if b.patience.wait == 0 || a.Kind == Hedge {
		return ErrBudget
	}
	return b.await(ctx, a.Clock, l, b.patience.limit(ctx, a, usual, spare))
}

// await queues for a token. When the limit has passed it takes one if it can,
// whether or not the host is failing: that is how a quiet client probes.
func (b *Budget) await(ctx context.Context, c clock.Clock, l lane, limit time.Duration) error {
	asleep, wake := context.WithCancel(ctx)
	defer wake()
	w := &waiter{lane: l, wake: wake}
	if b.join(c, w) {
		_ = c.Sleep(asleep, limit) // ends early with a token, or with ctx
	}

	now := latency.Now(c)
	b.mu.Lock()
	defer b.mu.Unlock()
	if w.granted {
		return nil
	}
	b.queue.remove(w)
	b.bucket.refill(now)
	defer b.serve(now)
	if err := ctx.Err(); err != nil {
		return err
	}
	if !b.release(now, l) {
		return errBudgetSkip
	}
	return nil
}

// join puts w in the queue, unless that is full.
func (b *Budget) join(c clock.Clock, w *waiter) bool {
	now := latency.Now(c)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queue.size >= b.maxWaiters {
		return false
	}
	b.queue.push(w)
	b.advance(c, now)
	return true
}

// Report implements [Policy].
func (b *Budget) Report(_ context.Context, a Attempt, t Ticket, r Result) {
	if t != 0 || !r.Outcome.Healthy() || !b.idle.Load() {
		b.learn(&a, latency.Instant(t), &r)
	}
}

// learn takes in how an attempt ended. began is 0 if it was not timed.
func (b *Budget) learn(a *Attempt, began latency.Instant, r *Result) {
	now, o := latency.Now(a.Clock), r.Outcome
	took := now.Sub(began)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.advance(a.Clock, now)
	defer b.serve(now)

	if o == NotRun && a.Kind != First {
		b.bucket.tokens++
	}
	if o == NotRun || o == Abandoned || r.Partial {
		return
	}
	if a.Kind == First {
		b.pace.count(now)
		if began != 0 && took >= 0 && o != Throttled {
			if b.lateness.record(now, took, o.Healthy()) {
				b.bucket.brake(now)
			} else {
				b.bucket.release()
			}
		}
	}
	if a.Kind == Retry {
		b.routes.note(routeOf(*a), o, b.income.failures)
	}
	if o.Healthy() {
		b.bucket.earn(b.income.succeed(a.Kind, b.lateness.late(took)))
	} else {
		b.income.fail(r)
		b.sampler.Attend()
	}
}

// advance brings the budget up to the present.
func (b *Budget) advance(c clock.Clock, now latency.Instant) {
	b.clock = c
	b.bucket.refill(now)
	b.serve(now)
}

// serve hands tokens to waiters. They are served before the bucket is capped,
// so that the number in flight can grow.
func (b *Budget) serve(now latency.Instant) {
	w := b.next()
	for ; w != nil && b.release(now, w.lane); w = b.next() {
		b.queue.remove(w)
		w.granted = true
		w.wake()
	}
	b.idle.Store(b.bucket.spill() && w == nil && b.income.failures == 0)
	if w == nil {
		b.reminder.cancel()
		return
	}
	b.reminder.set(b.clock, now, max(b.pace.until(now), b.bucket.until(now, b.bucket.price(w.lane))), b.ring)
}

func (b *Budget) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reminder.cancel()
	b.advance(b.clock, latency.Now(b.clock))
}

// next returns the waiter whose turn it is, or nil.
func (b *Budget) next() *waiter { return b.queue.next(b.income.failing()) }

// release takes a token for a retry that has waited, if the pace allows.
func (b *Budget) release(now latency.Instant, l lane) bool {
	if b.pace.until(now) > 0 || !b.spend(now, l) {
		return false
	}
	b.pace.step(now)
	return true
}

// spend takes a token, if there is one for the given lane.
func (b *Budget) spend(now latency.Instant, l lane) bool {
	if b.bucket.tokens < b.bucket.price(l) {
		return false
	}
	b.bucket.tokens--
	b.lateness.retried = now
	b.idle.Store(false)
	return true
}
