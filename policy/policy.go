// Package policy holds state that calls share, and that decides whether an
// attempt may start: a [Budget] that bounds retries, a circuit [Breaker], a
// [Bulkhead], a [Pause] for the waits that a server asks for, an adaptive
// [Throttle] and a [Limiter] that finds a server's capacity. A [Pool] chooses
// among replicas, and a [Quantile] learns when to hedge.
//
// Make a policy once for each dependency and pass it to every call, with
// retry.WithPolicy or httpx.WithHostPolicies. Policies compose by being
// listed. All are safe for concurrent use, take their time from the call's
// clock, and start no goroutine. A constructor given nonsense panics, naming
// the option.
//
// To write your own, use [Gate] or [Funcs], or implement [Policy].
package policy

import (
	"context"
	"errors"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// A Policy decides whether an attempt may start, and learns how it ended. It
// must be safe for concurrent use.
type Policy interface {
	// Admit lets the attempt start by returning a nil error. It may wait
	// first, until ctx ends; a.Clock.TimeLeft says when that will be. An error
	// before then ends the call, unless it matches [ErrSkip] or the attempt is
	// a copy of one still running. In a [Pool], another member may be tried.
	Admit(ctx context.Context, a Attempt) (Ticket, error)

	// Report is called exactly once for each admission, before any backoff,
	// even if the operation panics or never runs. ctx may have ended.
	Report(ctx context.Context, a Attempt, t Ticket, r Result)
}

// A Revoker is a [Policy] whose consent can lapse while the attempt waits in a
// policy listed after it. The attempt is then reported as [NotRun] and asks
// every policy again. Revokers hear each result before the other policies,
// which may release waiting attempts.
type Revoker interface {
	Policy

	// Revoked reports whether the admission that got t no longer stands.
	Revoked(t Ticket) bool
}

// A Forecaster is a [Policy] that can tell that it will refuse a retry, so that
// the call ends at once and does not first sit out its backoff.
type Forecaster interface {
	Policy

	// Forecast returns the error with which Admit is bound to end the call if a
	// arrives after the given wait, or nil if it may not.
	Forecast(a Attempt, wait time.Duration) error
}

// A Ticket is a policy's note to itself: what Admit returns comes back in
// Report. A policy with nothing to remember returns 0.
type Ticket int64

// ErrSkip refuses one attempt and not the call, when an error from Admit
// matches it. The call spends the attempt, backs off and asks again.
var ErrSkip = errors.New("attempt skipped")

// An Attempt is a run of the operation that asks to start.
type Attempt struct {
	Kind Kind // why it is made

	// Flexible says that the wait before this attempt was the default backoff,
	// which a policy may lengthen. It is false if the caller set a backoff, if
	// the server gave a hint, and if the attempt has no wait before it.
	Flexible bool

	// Undoes says that the attempt mends work that was reported as a [Success]
	// and then broke almost at once, such as a response whose body was cut. A
	// [Budget] takes back that success's income when such an attempt asks, so
	// its tokens may go slightly negative. It is set once for each such success.
	Undoes bool

	// Number counts from 1 the attempts that the call has spent of its limit,
	// this one and skipped ones included. It restarts when that count does.
	Number int

	Name string // from retry.WithName
	Path string // the path of an HTTP request or the method of an RPC, if the call has one

	// Previous is how long the last attempt took. It is set if the call has a
	// deadline or a time limit, and may otherwise be 0.
	Previous time.Duration

	Clock clock.Clock    // the call's clock; never nil
	Rand  func() float64 // the call's randomness, in [0, 1); never nil
}

// A Kind says why an attempt is made.
type Kind uint8

// The kinds of attempt.
const (
	First Kind = iota // no failure precedes it: a call's first attempt, or a poll
	Retry             // it follows a failure, or races an attempt that has gone silent
	Hedge             // it is an extra copy of a slow attempt, which never waits for a token
)

// A Result is how an admitted attempt ended.
type Result struct {
	Outcome Outcome // what it showed about the server

	// Partial marks a [Success] that says little of the server's health: a
	// redirect, or a few more bytes of a download that keeps breaking.
	Partial bool

	Took       time.Duration // how long the operation ran, not counting waits in policies
	Err        error         // the operation's error, if any
	RetryAfter time.Duration // the wait that the server asked for, or 0
}

// An Outcome is what an attempt showed about the server.
//
// An error chooses its own by having a method Outcome() policy.Outcome.
// Otherwise an error that asks for a wait is [Throttled], any other that may be
// retried is a [Failure], and one that may not is [Answered]. An attempt that runs
// into a deadline, or whose error matches retry.ErrUnsafe, is a Failure. One that
// is cancelled is [Abandoned].
type Outcome uint8

// The outcomes of an attempt.
const (
	NotRun    Outcome = iota // it never started; shows nothing
	Abandoned                // it was cancelled, lost a hedge or panicked; shows nothing
	Success                  // it succeeded
	Answered                 // it got a definite no from a healthy server, as a 404 or a 501
	Throttled                // the server said to slow down, as by a 429; unrelated to [ErrThrottled]
	Failure                  // it failed, whether or not it is retried, as a 503
)

// Healthy reports whether the server did its job: [Success] or [Answered].
func (o Outcome) Healthy() bool { return o == Success || o == Answered }

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	return name(int(o), "not run", "abandoned", "success", "answered", "throttled", "failure")
}

func name(i int, names ...string) string {
	if i >= len(names) {
		return "unknown"
	}
	return names[i]
}

// require panics with a message naming the option, unless ok.
func require(ok bool, option, rule string) {
	if !ok {
		panic("policy: " + option + ": " + rule)
	}
}

// apply sets the options on p and returns it.
func apply[P any, O ~func(*P)](p *P, opts []O) *P {
	for _, opt := range opts {
		require(opt != nil, "option", "must not be nil")
		opt(p)
	}
	return p
}
