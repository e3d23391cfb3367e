package policy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrOpen matches the reason when a [Breaker] refuses an attempt, which is an
// [*OpenError].
var ErrOpen = errors.New("circuit breaker is open")

// An OpenError is the refusal of a [Breaker]. It matches [ErrOpen].
type OpenError struct {
	// Left is what remains of the cooldown. It is 0 if nobody can tell when the
	// breaker will admit an attempt: a probe is running, or it was forced open.
	Left time.Duration

	// Forced says that [Breaker.ForceOpen] opened the breaker.
	Forced bool
}

// Error says how long the breaker will stay open.
func (e *OpenError) Error() string {
	switch {
	case e.Forced:
		return fmt.Sprintf("%v until it is reset", ErrOpen)
	case e.Left == 0:
		return fmt.Sprintf("%v while a probe runs", ErrOpen)
	}
	return fmt.Sprintf("%v for another %v", ErrOpen, max(e.Left.Round(time.Millisecond), time.Millisecond))
}

// Unwrap returns [ErrOpen].
func (e *OpenError) Unwrap() error { return ErrOpen }

// A State is the position of a [Breaker].
type State uint8

// The states of a breaker.
const (
	Closed   State = iota // attempts pass
	Open                  // attempts are refused
	HalfOpen              // one probe at a time passes
)

// String returns "closed", "open" or "half-open".
func (s State) String() string { return name(int(s), "closed", "open", "half-open") }

// A Breaker ends calls at once while a server is failing. It opens after 5
// failures in a row, refuses every attempt for a cooldown of 10 s, and then
// lets a probe through, whose result closes it or opens it again.
//
// Only a [Failure] counts against the server, and a [Throttled] or
// [Abandoned] attempt counts for nothing. A probe that shows nothing, or hangs
// for the first cooldown, makes way for another. Results of attempts admitted
// in an earlier state are ignored.
type Breaker struct {
	threshold   int     // failures in a row, or the fewest attempts that make a rate
	rate        float64 // 0 to count failures in a row
	cooldown    time.Duration
	maxCooldown time.Duration
	probes      int           // healthy ones that close it
	patience    time.Duration // how long an attempt may wait
	onChange    func(from, to State)

	// While it is closed and clean, a success reads these and takes no lock.
	epoch    atomic.Int64 // the number of changes of state, above the state
	failures atomic.Int64 // in a row

	mu      sync.Mutex
	window  *window       // nil unless rate is set
	wait    hold          // the cooldown, or the time allowed to the probe
	grown   time.Duration // the latest cooldown
	forced  bool
	probe   uint16 // numbers the probes
	passed  int    // healthy probes since it became half-open
	changed signal // wakes the attempts that wait
}

// A ticket is the epoch, above the number of the probe.
const (
	stateBits = 2
	probeBits = 16
)

// State returns the current state. An open breaker becomes half-open when the
// first attempt arrives after the cooldown.
func (b *Breaker) State() State { return stateOf(b.epoch.Load()) }

func stateOf(epoch int64) State { return State(epoch & (1<<stateBits - 1)) }

// ForceOpen opens the breaker and keeps it open, with no probes, until
// [Breaker.Reset]. Attempts that are already running carry on.
func (b *Breaker) ForceOpen() {
	b.mu.Lock()
	defer b.unlock(b.State())
	b.moveTo(Open)
	b.forced = true
}

// Reset closes the breaker, whatever its state, and forgets every failure,
// including those of attempts that are still running.
func (b *Breaker) Reset() {
	b.mu.Lock()
	defer b.unlock(b.State())
	b.moveTo(Closed)
}

// Admit implements [Policy].
func (b *Breaker) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	if epoch := b.epoch.Load(); stateOf(epoch) == Closed {
		return Ticket(epoch << probeBits), nil
	}
	if b.patience > 0 && a.Kind != Hedge {
		return b.await(ctx, a)
	}
	ticket, refused := b.ask(a.Clock.Now(), false)
	if refused != nil {
		return 0, &refused.OpenError
	}
	return ticket, nil
}

// A refusal says why the breaker admits nothing now, and when to ask again.
type refusal struct {
	OpenError
	lapses  time.Duration   // when time alone will end it, unless it is forced
	changed context.Context // ends when anything else may have; nil unless watched
}

// ask admits an attempt if the breaker is closed, or has room for a probe.
func (b *Breaker) ask(now time.Time, watch bool) (Ticket, *refusal) {
	b.mu.Lock()
	defer b.unlock(b.State())
	if b.State() != Closed {
		if left := b.wait.left(now); left > 0 || b.forced {
			r := &refusal{OpenError: OpenError{Forced: b.forced}, lapses: left}
			if b.State() == Open {
				r.Left = left
			}
			if watch {
				r.changed = b.changed.next()
			}
			return 0, r
		}
		if b.State() == Open {
			b.moveTo(HalfOpen)
		}
		b.wait = hold{now, b.cooldown}
		b.probe++
	}
	return Ticket(b.epoch.Load()<<probeBits | int64(b.probe)), nil
}

// Forecast implements [Forecaster]: a retry is bound to be refused if the
// breaker will still be open when it arrives, and for longer than it may wait.
func (b *Breaker) Forecast(a Attempt, wait time.Duration) error {
	if b.State() != Open {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.forced && b.patience == 0 {
		return &OpenError{Forced: true}
	}
	if left := b.wait.left(a.Clock.Now()); b.State() == Open && left-wait > b.patience {
		return &OpenError{Left: left}
	}
	return nil
}

// Revoked implements [Revoker]: consent lapses when the state changes.
func (b *Breaker) Revoked(t Ticket) bool { return int64(t>>probeBits) != b.epoch.Load() }

// Report implements [Policy].
func (b *Breaker) Report(_ context.Context, a Attempt, t Ticket, r Result) {
	if r.Outcome.Healthy() && b.rate == 0 && b.State() == Closed && b.failures.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.unlock(b.State())
	switch {
	case b.Revoked(t):
	case b.State() == HalfOpen:
		b.probed(a, uint16(t), r.Outcome)
	case (r.Outcome == Failure || r.Outcome.Healthy()) && b.trips(a, r):
		b.open(a, b.cooldown)
	}
}

// probed counts the outcome of the probe with the given number.
func (b *Breaker) probed(a Attempt, probe uint16, o Outcome) {
	if o.Healthy() {
		b.passed++
	}
	switch {
	case o == Failure:
		b.open(a, b.grown+min(b.grown, b.maxCooldown-b.grown))
	case b.passed == b.probes:
		b.moveTo(Closed)
	case probe == b.probe: // one that hung and was replaced has no place to give up
		b.wait = hold{}
		b.changed.raise()
	}
}

// trips counts a result while closed, and reports whether to open.
func (b *Breaker) trips(a Attempt, r Result) bool {
	if b.window != nil {
		sum := b.window.add(a.Clock.Now(), tallyOf(r.Outcome))
		return r.Outcome == Failure && sum.finished() >= b.threshold &&
			float64(sum.unhealthy)/float64(sum.finished()) >= b.rate
	}
	if r.Outcome != Failure {
		b.failures.Store(0)
		return false
	}
	return b.failures.Add(1) >= int64(b.threshold)
}

func (b *Breaker) open(a Attempt, cooldown time.Duration) {
	b.moveTo(Open)
	b.wait, b.grown = hold{a.Clock.Now(), cooldown}, cooldown
}

// moveTo enters a state afresh, even if it is the current one.
func (b *Breaker) moveTo(s State) {
	b.epoch.Store((b.epoch.Load()>>stateBits+1)<<stateBits | int64(s))
	b.failures.Store(0)
	b.wait, b.forced, b.passed = hold{}, false, 0
	if b.window != nil {
		*b.window = window{span: b.window.span}
	}
	b.changed.raise()
}

// unlock releases b.mu, and then announces any change from the given state.
func (b *Breaker) unlock(from State) {
	to := b.State()
	b.mu.Unlock()
	if to != from && b.onChange != nil {
		b.onChange(from, to)
	}
}
