package httpx

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// An Option configures a [Transport], some of its requests through [When], or
// those of one context through [Override]. An option given a bad value makes
// each request fail with an error that matches retry.ErrInvalidOption.
type Option func(*config)

// Options bundles options into one.
func Options(opts ...Option) Option {
	opts = slices.Clone(opts)
	return func(c *config) { c.apply(opts) }
}

// WithRetry applies options of the retry loop: limits, backoff, clock,
// observers, and policies shared by all hosts. Under retry.WithRetryIf, a
// status appears as a [*StatusError]; the function can only remove retries.
//
// No time limit cuts a body once it is returned.
func WithRetry(opts ...retry.Option) Option {
	more := retry.Options(opts...)
	return func(c *config) { c.retry = retry.Options(c.retry, more) }
}

// WithStallTimeout cancels and retries an attempt that goes d without progress:
// no upload bytes taken, no 1xx reply or response headers, or no bytes of a body
// that Range can resume. Time spent waiting on the caller does not count.
//
// It replaces the default, under which silence cancels nothing and a silent read
// is raced. Unlike the default it resends a slow PUT, which may then land after a
// later one. Zero turns both off.
func WithStallTimeout(d time.Duration) Option {
	if d < 0 {
		return invalid("WithStallTimeout(%v): must not be negative", d)
	}
	return func(c *config) { c.stall, c.stallSet = d, true }
}

// WithIdleTimeout makes any response body, a stream included, fail with a
// timeout once a Read has waited d for its next bytes. A body that can be fetched
// again fails only if that has not helped by then. Zero, the default, is off.
func WithIdleTimeout(d time.Duration) Option {
	if d < 0 {
		return invalid("WithIdleTimeout(%v): must not be negative", d)
	}
	return func(c *config) { c.idle = d }
}

// WithResendOn declares that a response with one of these statuses means that
// the request was not applied. Any request is then retried after it, a POST too.
// A POST whose reply is lost is still not resent.
func WithResendOn(statuses ...int) Option {
	for _, status := range statuses {
		if status < 400 || status > 599 {
			return invalid("WithResendOn(%d): need a status from 400 to 599", status)
		}
	}
	statuses = slices.Clone(statuses)
	return func(c *config) { c.resendOn = slices.Concat(c.resendOn, statuses) }
}

// WithIdempotencyKeys adds an Idempotency-Key, a random UUID, to each POST or
// PATCH that has no key, which makes it safe to resend. The key is the same on
// every attempt and across 307 and 308 redirects. Use it only with a server
// that honours the header.
func WithIdempotencyKeys() Option { return func(c *config) { c.keys = true } }

// WithIdempotent declares requests safe to resend, whatever their method. It
// is meant for [When], to pick out the POSTs that only read.
func WithIdempotent() Option { return func(c *config) { c.idempotent = true } }

// WithHedge sends another copy of a request each time after passes with no
// response, as retry.Hedge does. It hedges reads, and writes that have a key or
// were declared idempotent, if their body has GetBody. A bare PUT or DELETE is not
// hedged, since its loser could land after a later write. Zero, the default, is off.
func WithHedge(after time.Duration) Option {
	if after < 0 {
		return invalid("WithHedge(%v): must not be negative", after)
	}
	return func(c *config) { c.hedge, c.quantiles = after, nil }
}

// WithHostPolicies replaces the default of one [policy.Budget] for each host,
// which bounds its retries; nil means no policies.
//
// build is called on the first request to each scheme, host and port, with the
// host in lower case and any port but the default, as in "example.com:8443".
// Under [When] or [Override] the policies are kept with the Option, so make that
// once and use it for all the requests that share them.
//
// A transport remembers at least its 10,000 most recent hosts, and at most
// 20,000. A host that was forgotten starts afresh.
func WithHostPolicies(build func(host string) []policy.Policy) Option {
	hosts := &hostTable{build: build}
	return func(c *config) { c.hosts, c.ownHosts = hosts, true }
}

// WithClassifier lets classify overrule what is retried. With several, the
// last one given is asked first, and the first verdict that is not zero stands.
func WithClassifier(classify Classifier) Option {
	if classify == nil {
		return invalid("WithClassifier(nil)")
	}
	return func(c *config) { c.classifiers = slices.Concat([]Classifier{classify}, c.classifiers) }
}

// WithMaxHeldBody sets how many bytes of a request body without GetBody are
// held so that it can be resent. The default is 64 KiB.
func WithMaxHeldBody(n int) Option {
	if n < 0 {
		return invalid("WithMaxHeldBody(%d): must not be negative", n)
	}
	return func(c *config) { c.maxHeld = n }
}

// WithMaxJSONSize sets the largest reply that [JSON] accepts, in bytes after
// decompression. The default is 16 MiB.
func WithMaxJSONSize(n int64) Option {
	if n <= 0 {
		return invalid("WithMaxJSONSize(%d): must be positive", n)
	}
	return func(c *config) { c.maxJSON = n }
}

func invalid(format string, args ...any) Option {
	return failing(fmt.Errorf("%w: %s", retry.ErrInvalidOption, fmt.Sprintf(format, args...)))
}

func failing(err error) Option { return func(c *config) { c.invalid = cmp.Or(c.invalid, err) } }
