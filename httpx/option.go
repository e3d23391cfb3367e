package httpx

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// An Option configures a [Transport], or one request through [Override]. An
// option given a bad value makes each request fail with an error that matches
// retry.ErrInvalidOption.
type Option func(*config)

type config struct {
	retry       retry.Option
	hosts       *hostTable // nil: no policies
	classifiers []Classifier
	stall       time.Duration
	stallSet    bool // by the caller, so it applies to every attempt
	hedge       time.Duration
	keys        bool
	idempotent  bool
	maxHeld     int
	maxJSON     int64
	json        *jsonCall // set while JSON makes the request
	invalid     error     // from the first bad option
}

func defaultConfig() *config {
	return &config{
		retry:   retry.Options(),
		hosts:   newHostTable(func(string) []policy.Policy { return []policy.Policy{policy.NewBudget()} }),
		stall:   10 * time.Second,
		maxHeld: 64 << 10,
		maxJSON: 16 << 20,
	}
}

// with returns a copy of c, changed by opts.
func (c config) with(opts []Option) *config {
	for _, opt := range opts {
		if opt == nil {
			opt = invalid("nil httpx.Option")
		}
		opt(&c)
	}
	return &c
}

type overrideKey struct{}

// Override returns a context that applies opts, over the transport's own, to
// the requests made with it. Overrides nest.
func Override(ctx context.Context, opts ...Option) context.Context {
	return context.WithValue(ctx, overrideKey{}, slices.Concat(overrides(ctx), opts))
}

func overrides(ctx context.Context) []Option {
	opts, _ := ctx.Value(overrideKey{}).([]Option)
	return opts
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

// WithStallTimeout ends and retries an attempt that goes d without progress:
// no upload bytes taken, no response headers, or no bytes of a download that
// can be resumed. Time spent waiting on the caller does not count. Zero is off.
//
// The default is 10 s, and is gentler than an explicit value. It leaves alone
// a request that cannot be resent. Once it has fired, and on the last attempt,
// a call that has a deadline runs to that deadline. Once it has fired on an
// upload, it allows a second more for each 16 KiB that may be in buffers.
func WithStallTimeout(d time.Duration) Option {
	if d < 0 {
		return invalid("WithStallTimeout(%v): must not be negative", d)
	}
	return func(c *config) { c.stall, c.stallSet = d, true }
}

// WithIdempotencyKeys adds an Idempotency-Key, a random UUID, to each POST or
// PATCH that has no key, which makes it safe to resend. The key is the same on
// every attempt and across 307 and 308 redirects. Use it only with a server
// that honours the header.
func WithIdempotencyKeys() Option { return func(c *config) { c.keys = true } }

// WithIdempotent declares requests safe to resend, whatever their method. It
// is meant for [Override], on a POST that only reads.
func WithIdempotent() Option { return func(c *config) { c.idempotent = true } }

// WithHedge sends another copy of a request each time after passes with no
// response, as retry.Hedge does. Only a request that is safe to resend, and
// whose body if any has GetBody, is hedged. Zero, the default, is off.
func WithHedge(after time.Duration) Option {
	if after < 0 {
		return invalid("WithHedge(%v): must not be negative", after)
	}
	return func(c *config) { c.hedge = after }
}

// WithHostPolicies replaces the default of one policy.NewBudget for each host;
// nil means no policies. build is called on the first request to each scheme,
// host and port, with the host in lower case and any port but the default, as
// in "example.com:8443". Under [Override] it is called for each request.
//
// A transport remembers at least its 10,000 most recent hosts, and at most
// 20,000. A host that was forgotten starts afresh.
func WithHostPolicies(build func(host string) []policy.Policy) Option {
	return func(c *config) { c.hosts = newHostTable(build) }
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
	err := fmt.Errorf("%w: %s", retry.ErrInvalidOption, fmt.Sprintf(format, args...))
	return func(c *config) { c.invalid = cmp.Or(c.invalid, err) }
}
