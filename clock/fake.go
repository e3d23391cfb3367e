package clock

import (
	"container/heap"
	"context"
	"sync"
	"time"
)

// A Fake is a [Clock] for tests. It starts at midnight UTC on 1 January 2000.
// Make one with [NewFake] or [NewAuto].
type Fake struct {
	auto bool

	mu       sync.Mutex
	now      time.Time
	timers   timerQueue
	sleepers int           // how many of timers belong to Sleep
	serial   uint64        // orders timers that are due at one instant
	added    chan struct{} // closed when a timer is added; nil if no one awaits that
}

// NewFake returns a clock whose time moves only by [Fake.Advance].
func NewFake() *Fake {
	return &Fake{now: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)}
}

// NewAuto returns a clock on which each sleep moves time forward at once, so a
// test needs no second goroutine. Timeouts and hedge delays are not sleeps:
// they fire only when a sleep or [Fake.Advance] carries time past them.
func NewAuto() *Fake {
	f := NewFake()
	f.auto = true
	return f
}

// Now returns the fake time.
func (f *Fake) Now() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now
}

// Advance moves time forward by d; a negative d does nothing. The timers that
// come due fire in order on the calling goroutine, each seeing its own time.
func (f *Fake) Advance(d time.Duration) {
	for end := f.Now().Add(d); f.step(end); {
	}
}

// step moves time to the first timer due by end and fires it. If there is none
// it moves time to end and returns false.
func (f *Fake) step(end time.Time) bool {
	f.mu.Lock()
	var due *fakeTimer
	if len(f.timers) > 0 && !f.timers[0].when.After(end) {
		due = f.timers[0]
		end = due.when
		due.unschedule()
	}
	if end.After(f.now) {
		f.now = end
	}
	f.mu.Unlock()
	if due != nil {
		due.fire()
	}
	return due != nil
}

// Sleep waits until d of fake time has passed or ctx ends.
func (f *Fake) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	if f.auto {
		for end := f.Now().Add(d); ctx.Err() == nil && f.step(end); {
		}
		return ctx.Err()
	}
	woken := make(chan struct{})
	timer := &fakeTimer{clock: f, fire: func() { close(woken) }, sleeper: true, index: -1}
	timer.Reset(d)
	select {
	case <-woken:
		return nil
	case <-ctx.Done():
		timer.Stop()
		return ctx.Err()
	}
}

// AfterFunc calls fn when fake time has moved on by d. If d is not positive,
// fn starts at once on its own goroutine.
func (f *Fake) AfterFunc(d time.Duration, fn func()) Timer {
	timer := &fakeTimer{clock: f, fire: fn, index: -1}
	timer.Reset(d)
	return timer
}

// AwaitSleepers blocks until at least n goroutines are in [Fake.Sleep], or ctx
// ends. Call it before [Fake.Advance], so that time does not move before the
// code under test has begun to wait.
func (f *Fake) AwaitSleepers(ctx context.Context, n int) error {
	return f.await(ctx, func() bool { return f.sleepers >= n })
}

// AwaitTimers is like [Fake.AwaitSleepers] for what is not a sleep: pending
// timeouts, hedge delays and other calls of [Fake.AfterFunc].
func (f *Fake) AwaitTimers(ctx context.Context, n int) error {
	return f.await(ctx, func() bool { return len(f.timers)-f.sleepers >= n })
}

func (f *Fake) await(ctx context.Context, ready func() bool) error {
	for {
		f.mu.Lock()
		if ready() {
			f.mu.Unlock()
			return nil
		}
		if f.added == nil {
			f.added = make(chan struct{})
		}
		added := f.added
		f.mu.Unlock()
		select {
		case <-added:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

type fakeTimer struct {
	clock   *Fake
	fire    func()
	sleeper bool
	when    time.Time
	serial  uint64
	index   int // in clock.timers, or -1
}

func (t *fakeTimer) Stop() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	return t.unschedule()
}

func (t *fakeTimer) Reset(d time.Duration) bool {
	f := t.clock
	f.mu.Lock()
	defer f.mu.Unlock()
	pending := t.unschedule()
	if d <= 0 {
		go t.fire()
		return pending
	}
	f.serial++
	t.when, t.serial = f.now.Add(d), f.serial
	heap.Push(&f.timers, t)
	if t.sleeper {
		f.sleepers++
	}
	if f.added != nil {
		close(f.added)
		f.added = nil
	}
	return pending
}

// unschedule is Stop for a caller that holds the clock's lock.
func (t *fakeTimer) unschedule() bool {
	if t.index < 0 {
		return false
	}
	heap.Remove(&t.clock.timers, t.index)
	if t.sleeper {
		t.clock.sleepers--
	}
	return true
}

// timerQueue is a heap of the pending timers, earliest first.
type timerQueue []*fakeTimer

func (q timerQueue) Len() int { return len(q) }

func (q timerQueue) Less(i, j int) bool {
	if q[i].when.Equal(q[j].when) {
		return q[i].serial < q[j].serial
	}
	return q[i].when.Before(q[j].when)
}

func (q timerQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *timerQueue) Push(x any) {
	t := x.(*fakeTimer)
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *timerQueue) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	(*q)[last], t.index = nil, -1
	*q = (*q)[:last]
	return t
}
