package httpx

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// An attempt is one request to the inner RoundTripper, as the loop's retry.Try.
// The loop's methods go to its call, which works on its parts.
type attempt struct {
	call    *call
	kind    policy.Kind
	copy    copyKind
	retried bool // it failed in a way that is worth retrying
	to      destination

	ctx    attemptContext
	brake  brake
	trip   wire.Trip
	watch  silence.Watch
	vigil  vigil
	answer answer
	whole  []byte // the body, if the plan wants it whole
	piece  *piece // the body, if the plan resumes one
}

func (a *attempt) Send(ctx context.Context) retry.Reply     { return a.call.send(ctx, a) }
func (a *attempt) Silent(quiet time.Duration) time.Duration { return a.call.silent(a, quiet) }
func (a *attempt) Cancel()                                  { a.brake.pull(context.Canceled) }
func (a *attempt) Hold()                                    { a.call.hold(a) }
func (a *attempt) Drop()                                    { a.call.drop(a) }

// A brake lets other goroutines end an attempt, until it has its result. After
// that, ending its context would only cut a body that may be wanted.
type brake struct {
	mu       sync.Mutex
	cancel   context.CancelCauseFunc
	cause    error
	released bool
}

// fit connects the brake to the attempt's context.
func (b *brake) fit(cancel context.CancelCauseFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cancel = cancel; b.cause != nil {
		cancel(b.cause)
	}
}

func (b *brake) pull(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released || b.cause != nil {
		return
	}
	if b.cause = cause; b.cancel != nil {
		b.cancel(cause)
	}
}

// release makes the brake do nothing from now on, and returns why it was pulled, if it was.
func (b *brake) release() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.released = true
	return b.cause
}

// follow pulls the brake when the loop's context for the attempt ends, unless
// that is because the caller's has, which ends the attempt by itself.
func (b *brake) follow(loop, caller context.Context) (stop func() bool) {
	return context.AfterFunc(loop, func() {
		switch err := loop.Err(); {
		case caller.Err() != nil:
		case errors.Is(err, context.DeadlineExceeded):
			b.pull(fmt.Errorf("attempt timed out: %w", err))
		default:
			b.pull(err)
		}
	})
}
