// Package retry runs an operation until it succeeds or should stop.
//
//	user, err := retry.Run(ctx, func(ctx context.Context) (User, error) {
//		return db.LoadUser(ctx, id)
//	})
//
// By default a call makes up to 4 attempts, with full jitter over 300 ms
// doubling to 10 s between them. [Option] values change that, and [Options]
// bundles them for reuse. [Do] is for operations with no result, [Until] polls,
// [Hedge] races copies of a slow attempt, and [Across] sends each retry to
// another server.
//
// # What is retried
//
// Every error, except one with [Permanent] or [ErrUnsafe] in its chain, one that
// [WithRetryIf] refuses, or, without WithRetryIf, one whose Retryable() bool
// method says no. Such an error comes back as the operation returned it. The
// operation must be safe to repeat after any other error; for HTTP, package
// httpx knows which requests are.
//
// # Loops inside loops
//
// If the operation has a retry loop of its own and returns that loop's [Error],
// its attempts count toward the default limit of 4, so that the two loops do not
// multiply. Under [WithMaxAttempts], and in [Until], each run counts as one.
//
// # Giving up
//
// When attempts or time run out, the context ends or a policy refuses, the
// call returns the last value and an [*Error], which matches both the last
// failure and the reason for stopping. Only the caller's context decides
// whether a call was cancelled, never the value of an error, and a success is
// returned even if the context ended meanwhile. Panics reach the caller.
package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
)

// Run calls op until it succeeds or should stop, and returns its last value.
//
// op should return promptly when its context ends. Under a time limit that
// context also ends when op returns, so the value must not depend on it.
func Run[T any](ctx context.Context, op func(context.Context) (T, error), opts ...Option) (v T, err error) {
	if !plain(opts) || ctx.Err() != nil {
		return run(ctx, op, opts, v, nil, 0)
	}
	// Nothing surrounds the first attempt, so the loop is set up only if it fails.
	deadline, timed := ctx.Deadline()
	var left time.Duration
	if timed {
		left = time.Until(deadline) // reads one system clock, where time.Now reads two
	}
	if v, err = op(ctx); err == nil {
		return v, nil
	}
	if !timed {
		return run(ctx, op, opts, v, err, 0)
	}
	return run(ctx, op, opts, v, err, left-time.Until(deadline))
}

// run retries op. If failed is not nil, the first attempt has already returned
// v and that error, after the given time.
func run[T any](ctx context.Context, op func(context.Context) (T, error), opts []Option, v T, failed error, took time.Duration) (T, error) {
	var c state
	r := result{err: failed, took: took}
	if err := c.begin(ctx, opts); err != nil {
		return v, err
	}
	attempt := func(ctx context.Context) (err error) {
		v, err = op(ctx)
		return err
	}
	err := c.loop(&r, func(kind policy.Kind) { c.once(kind, attempt, &r) })
	return v, err
}

// Do is [Run] for an operation that returns only an error.
func Do(ctx context.Context, op func(context.Context) error, opts ...Option) error {
	_, err := Run(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, op(ctx) }, opts...)
	return err
}

// Until polls: it calls op, waiting by the backoff, until done accepts a value.
//
// A value that done does not accept is no failure. The next poll is not a
// retry, no event is sent, and the count of attempts starts again, so the attempt
// limit bounds only failures in a row. Until therefore needs another bound: a
// deadline on ctx, [WithMaxElapsed], or an explicit [Forever].
//
// With an error, Until returns the last value that op returned without one.
func Until[T any](ctx context.Context, op func(context.Context) (T, error), done func(T) bool, opts ...Option) (T, error) {
	var c state
	var r result
	var latest T
	if err := c.begin(ctx, opts); err != nil {
		return latest, err
	}
	if _, ok := ctx.Deadline(); !ok && c.clock.TimeLeft(ctx) == clock.Never && c.elapsed == 0 && c.attempts != unlimited {
		return latest, invalidError("Until needs a context deadline, WithMaxElapsed or Forever")
	}
	c.polling = true
	poll := func(ctx context.Context) error {
		v, err := op(ctx)
		if err == nil {
			latest = v
		}
		return err
	}
	err := c.loop(&r, func(kind policy.Kind) {
		if c.once(kind, poll, &r); r.stop == Succeeded && !done(latest) {
			r.stop = Retrying
		}
	})
	return latest, err
}
