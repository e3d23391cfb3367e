package retry

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/isnil"
	"github.com/retrykit/retrykit/policy"
)

// An Option changes one setting of a call. Later options win, except that
// policies and observers accumulate. The zero Option does nothing.
//
// An option given a bad value makes the call return an error that matches
// [ErrInvalidOption], without running the operation.
type Option struct {
	// A tag and a value, unlike a function that sets a field, cost no
	// allocation to make or to apply.
	tag tag
	num int64
	ref any // its type depends on tag
}

// Options bundles options into one, which is immutable and safe to share. A
// call whose only option is a bundle does no work to resolve it.
func Options(opts ...Option) Option {
	b := &bundle{opts: slices.Clone(opts)}
	b.settings, _ = resolve(opts)
	if plain(opts) {
		return option(tagPlainBundle, 0, b)
	}
	return option(tagBundle, 0, b)
}

// WithMaxAttempts allows n attempts in all, the first included. The default is
// 4, or no limit under [WithMaxElapsed]. The default also counts the attempts of
// a loop inside the operation, which n does not.
func WithMaxAttempts(n int) Option {
	if n < 1 {
		return invalid("WithMaxAttempts(%d): need at least 1; for no limit use Forever", n)
	}
	return option(tagAttempts, int64(n), nil)
}

// Forever lifts the limit on attempts. The context and [WithMaxElapsed] still
// end the call.
func Forever() Option { return option(tagAttempts, unlimited, nil) }

// WithMaxElapsed bounds the whole call, and cancels an attempt that is still
// running after d. A wait that would pass the bound is shortened, so that one
// last attempt has room to finish.
//
// Unless [WithMaxAttempts] is given too, it lifts the default limit of 4 attempts.
//
// [WithResetAfter] changes it in two ways: d counts from the end of the last
// attempt that ran for long enough, and no running attempt is cancelled.
func WithMaxElapsed(d time.Duration) Option {
	if d <= 0 {
		return invalid("WithMaxElapsed(%v): must be positive", d)
	}
	return option(tagElapsed, int64(d), nil)
}

// WithAttemptTimeout cancels each attempt's context after d. That attempt's
// error is retried like any other. Zero, the default, is no timeout.
func WithAttemptTimeout(d time.Duration) Option {
	return duration(tagTimeout, "WithAttemptTimeout", d)
}

// WithResetAfter is for reconnect loops: an attempt that runs for at least d
// before it fails restarts the count of attempts, the backoff and the elapsed
// time. An attempt ended by [WithAttemptTimeout] restarts nothing.
//
// Since any running attempt may turn out to be a healthy one, [WithMaxElapsed]
// then cancels none. Zero, the default, is off.
func WithResetAfter(d time.Duration) Option { return duration(tagResetAfter, "WithResetAfter", d) }

// WithMaxRetryAfter sets the longest wait that a server may ask for, as through
// [After]; a longer one ends the call at once. The default is one minute.
func WithMaxRetryAfter(d time.Duration) Option { return duration(tagMaxHint, "WithMaxRetryAfter", d) }

// WithBackoff sets the waits between attempts. The default is full jitter over
// 300 ms, doubling up to 10 s. A [policy.Budget] stretches the default waits
// while the server is failing, and leaves those of s as they are.
func WithBackoff(s backoff.Strategy) Option {
	f, isFunc := s.(backoff.Func)
	return reference(tagBackoff, "WithBackoff", s, s == nil || isFunc && f == nil)
}

// WithRetryIf retries only the errors that f accepts, whatever their Retryable
// methods say. An error with [Permanent] or [ErrUnsafe] in its chain is never retried.
func WithRetryIf(f func(error) bool) Option { return reference(tagRetryIf, "WithRetryIf", f, f == nil) }

// WithPolicy makes every attempt pass through the policies, in order. List a
// policy once: a call that met its own bulkhead slot or breaker probe, here or in
// an enclosing loop, would block itself.
func WithPolicy(policies ...policy.Policy) Option {
	return reference(tagPolicies, "WithPolicy", slices.Clone(policies), slices.ContainsFunc(policies, isnil.Value))
}

// WithClock sets the clock for the call's waits, timeouts and policies.
func WithClock(c clock.Clock) Option { return reference(tagClock, "WithClock", c, isnil.Value(c)) }

// WithRand sets the source of the call's randomness. f returns numbers in
// [0, 1), and must be safe for concurrent use if calls share it or hedge.
func WithRand(f func() float64) Option { return reference(tagRand, "WithRand", f, f == nil) }

// WithObserver calls f with the call's context before each retry, and when the
// call ends. f runs on the calling goroutine, so it should be quick.
func WithObserver(f func(context.Context, Event)) Option {
	return reference(tagObserver, "WithObserver", f, f == nil)
}

// WithLogger logs each [Event]: retries and recoveries at level Info, and
// failed calls at Warn. A call whose first attempt succeeds, or gets a definite
// answer such as a [Permanent] error, is logged at Debug.
func WithLogger(l *slog.Logger) Option {
	return reference(tagObserver, "WithLogger", func(ctx context.Context, e Event) { e.log(ctx, l) }, l == nil)
}

// WithName names the operation in events and logs.
func WithName(name string) Option { return option(tagName, 0, name) }

// WithMaxCopies sets how many copies [Hedge] runs at once, the original included.
// The default is 2.
func WithMaxCopies(n int) Option {
	if n < 1 {
		return invalid("WithMaxCopies(%d): need at least 1", n)
	}
	return option(tagCopies, int64(n), nil)
}

// WithRelease gives [Hedge] a function that frees the result of a copy that
// succeeded but lost. T must be the operation's result type.
func WithRelease[T any](release func(T)) Option {
	return reference(tagRelease, "WithRelease", release, release == nil)
}

func option(tag tag, num int64, ref any) Option { return Option{tag, num, ref} }

func duration(tag tag, name string, d time.Duration) Option {
	if d < 0 {
		return invalid("%s(%v): must not be negative", name, d)
	}
	return option(tag, int64(d), nil)
}

func reference(tag tag, name string, ref any, missing bool) Option {
	if missing {
		return invalid("%s(nil)", name)
	}
	return option(tag, 0, ref)
}

func invalid(format string, args ...any) Option {
	return option(tagInvalid, 0, invalidError(format, args...))
}

func invalidError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidOption, fmt.Sprintf(format, args...))
}
