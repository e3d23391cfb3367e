package retry

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	// ErrExhausted is the reason when a call runs out of attempts or time, or
	// the server asks for a longer wait than it can give. The text of the
	// [Error] says which.
	ErrExhausted = errors.New("retries exhausted")

	// ErrInvalidOption matches the error of a call that was given a bad option.
	ErrInvalidOption = errors.New("retry: invalid option")

	// ErrUnsafe marks a failure after which the operation must not be repeated,
	// such as a payment whose reply was lost. No loop retries an error that
	// matches it. http.Client.Timeout reduces errors to their text, so the same
	// goes for a context.DeadlineExceeded whose text includes this one's.
	ErrUnsafe = errors.New("not safe to repeat")

	errAttempts = fmt.Errorf("%w: attempt limit reached", ErrExhausted)
	errElapsed  = fmt.Errorf("%w: time limit reached", ErrExhausted)
	errDeadline = fmt.Errorf("%w: no time for another attempt: %w", ErrExhausted, context.DeadlineExceeded)
)

// An Error is returned by a call that gave up. [errors.Is] and [errors.As]
// search Last, then Reason.
type Error struct {
	// Attempts is how many times the operation ran.
	Attempts int

	// Spent is Attempts, plus those that a policy skipped and those of loops
	// inside the operation. An enclosing loop counts it toward its default limit.
	Spent int

	// Last is the operation's last real failure, or nil if it had none. An
	// attempt that only reports that the call was cut short does not displace
	// the failure before it.
	Last error

	// Reason is why the call stopped. It matches [ErrExhausted], or the
	// context's error and its cause, or a policy's refusal.
	Reason error
}

// Error leads with the last failure, and adds why the call stopped.
func (e *Error) Error() string {
	noun := "attempts"
	if e.Attempts == 1 {
		noun = "attempt"
	}
	if e.Last == nil {
		return fmt.Sprintf("gave up after %d %s: %v", e.Attempts, noun, e.Reason)
	}
	return fmt.Sprintf("%v (gave up after %d %s: %v)", e.Last, e.Attempts, noun, e.Reason)
}

// Unwrap returns Last, if there is one, and Reason.
func (e *Error) Unwrap() []error {
	if e.Last == nil {
		return []error{e.Reason}
	}
	return []error{e.Last, e.Reason}
}

// Timeout reports whether the call ran out of time, or gave up on a failure
// that was a timeout. It serves os.IsTimeout and url.Error, which do not unwrap.
func (e *Error) Timeout() bool {
	if errors.Is(e.Reason, context.DeadlineExceeded) || errors.Is(e.Reason, errElapsed) {
		return true
	}
	last, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](e.Last)
	return ok && last.Timeout() && !errors.Is(e.Reason, context.Canceled)
}

// Temporary is [Error.Timeout]. With it, an Error is a net.Error.
func (e *Error) Temporary() bool { return e.Timeout() }

// Permanent marks err as not worth retrying; nil stays nil.
//
// Returned as it is, the mark stops one loop, which removes it and returns
// err. Wrapped in another error it stays, and stops enclosing loops too.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

// After marks err as worth retrying no sooner than d from now; nil stays nil.
// Such a wait is called a server hint, and if positive it replaces the backoff.
// Any error can give one with a method RetryAfter() time.Duration.
func After(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &afterError{err, d}
}

type afterError struct {
	error
	delay time.Duration
}

func (e *afterError) Unwrap() error             { return e.error }
func (e *afterError) Retryable() bool           { return true }
func (e *afterError) RetryAfter() time.Duration { return e.delay }

// Progress marks err as the failure of an attempt that still got work done, as
// when a server accepts part of a batch; nil stays nil. The count of attempts
// and the backoff start again, while time limits stand. Policies take it for a
// healthy answer, unless err carries a hint or an outcome of its own.
func Progress(err error) error {
	if err == nil {
		return nil
	}
	return &progressError{err}
}

type progressError struct{ error }

func (e *progressError) Unwrap() error   { return e.error }
func (e *progressError) Retryable() bool { return true }

// also returns an error that matches both err and detail.
func also(err, detail error) error {
	switch {
	case errors.Is(detail, err):
		return detail
	case errors.Is(err, detail):
		return err
	}
	return fmt.Errorf("%w: %w", err, detail)
}
