package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/policy"
)

// An Adapter puts a protocol on the retry loop, as package httpx does for HTTP.
// It serves one [Call]. To retry an ordinary function, use [Run] instead.
//
// In a race, Route and the methods of different Tries run concurrently.
type Adapter interface {
	// Route chooses where an attempt goes. It returns the attempt, not yet
	// sent, and the policies of that place. If one of those refuses, Route is
	// called again with the refusal, and returns another place or an error.
	// The loop treats that error as a policy's. A Try that is never sent is
	// simply forgotten.
	Route(a policy.Attempt, refusal error) (Try, []policy.Policy, error)

	// Label returns e with its Method, Host and Status set. latest is the last
	// Try that was sent, or the winner of a race, or nil.
	Label(e Event, latest Try) Event
}

// A Try is one attempt of an [Adapter], and afterwards its result.
type Try interface {
	// Send makes the attempt. It should return promptly when ctx ends, which
	// may also happen as soon as Send has returned.
	Send(ctx context.Context) Reply

	// Cancel makes Send return promptly, because a copy has won. It may come
	// before Send has begun, and does nothing after it. It must not block.
	Cancel()

	// Hold says that the result is being kept, during a wait or a race, in case
	// no better one comes. It may be called twice, and must not block.
	Hold()

	// Drop frees the result of a Try that was sent and will not be returned.
	Drop()
}

// A Reply is how a [Try] ended.
type Reply struct {
	// Err is judged like the error of any operation; nil is a success.
	Err error

	// Why, if set, says in events why Err is not retried. Err must say so too.
	Why Why

	// Yields keeps a success, or an error that is not retried, from ending a
	// race. No more copies start, and it stands if those that remain all fail.
	Yields bool

	// Elsewhere says that Route has another place that is ready, so that a
	// retry follows with no wait. If that retry is skipped, the wait is made after
	// all, and no attempt is spent.
	Elsewhere bool

	Partial  bool // as in [policy.Result]
	TimedOut bool // by a timeout of the adapter's, so [WithResetAfter] restarts nothing
}

// A Plan describes the work of a [Call].
type Plan struct {
	// Adapter routes and makes the attempts.
	Adapter Adapter

	// Policies are asked first. Those of [Adapter.Route] come next, and those
	// of [WithPolicy] last.
	Policies []policy.Policy

	// Path is what the policies see as [policy.Attempt.Path].
	Path string

	// Hedge, if positive, races copies after this delay, as [Hedge] does.
	Hedge time.Duration

	// Failure, if not nil, stands for a first attempt that has already failed,
	// as when a stream breaks. The call then begins with a retry.
	Failure error

	// Undoes is passed to the policies of that retry, as [policy.Attempt.Undoes].
	Undoes bool
}
