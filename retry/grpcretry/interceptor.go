// Package grpcretry retries gRPC calls on the loop of package retry, and helps
// a server to shed load and to keep retries from multiplying.
//
// On a client, pass the methods of an [Interceptor] to grpc.NewClient. On a
// server, pass [UnaryServer] and [StreamServer] to grpc.NewServer.
//
// # What is retried
//
// The codes Unavailable and DeadlineExceeded ([WithCodes]), and
// ResourceExhausted if the server said how long to wait. As in gRPC's own retry
// design, gRFC A6, a call is never retried once its response headers have
// arrived, the trailer grpc-retry-pushback-ms sets the wait or forbids a retry,
// and each retry carries grpc-previous-rpc-attempts.
//
// # What is resent
//
// No status proves that a server did nothing. So a call that may have reached
// one is resent only if its method is idempotent: its definition has the option
// idempotency_level, or [WithIdempotent] names it. When any other call fails
// and may have been applied, its error matches [retry.ErrUnsafe].
//
// # Errors
//
// An error has the status of the last attempt, details included, and matches
// the reason for giving up, such as [retry.ErrExhausted]. Its code is Canceled
// or DeadlineExceeded if the caller's context ended, and Unavailable if a policy
// allowed no attempt.
package grpcretry

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// An Interceptor retries the calls of the connections that use its methods
// [Interceptor.Unary] and [Interceptor.Stream]. It is safe for concurrent use,
// and should be shared: it holds the policies of each target. Make one with [New].
type Interceptor struct {
	retry      retry.Option
	codes      []codes.Code
	hedge      time.Duration
	declared   []string // by WithIdempotent
	idempotent memo[bool]
	targets    memo[[]policy.Policy]
}

// New returns an Interceptor that, by default, makes up to 4 attempts and keeps
// a retry budget for each target.
func New(opts ...Option) *Interceptor {
	i := &Interceptor{retry: retry.Options(), codes: []codes.Code{codes.Unavailable, codes.DeadlineExceeded}}
	i.targets.build = func(string) []policy.Policy { return []policy.Policy{policy.NewBudget()} }
	i.idempotent.build = func(method string) bool { return isIdempotent(method, i.declared) }
	for _, opt := range opts {
		require(opt != nil, "an option must not be nil")
		opt(i)
	}
	return i
}

// HostPolicies yields the policies of each target that the interceptor
// remembers, in no fixed order. Use it to read gauges, or to reach a breaker.
func (i *Interceptor) HostPolicies() iter.Seq2[string, []policy.Policy] { return i.targets.all }

// prepare fills in what stays the same through the attempts of one call.
func (i *Interceptor) prepare(ctx context.Context, r *rpc, conn *grpc.ClientConn, method string, opts []grpc.CallOption) {
	r.ctx, r.conn, r.method = ctx, conn, method
	r.rules = rules{codes: i.codes, idempotent: i.idempotent.get(method)}
	r.opts, r.wanted = splitOptions(opts)
	if i.targets.build != nil {
		r.policies = i.targets.get(conn.Target())
	}
}

// An Option configures an [Interceptor]. One that is given nonsense panics,
// naming the option.
type Option func(*Interceptor)

// WithRetry applies options of the retry loop: limits, backoff, clock,
// observers, and policies shared by all targets. In events, Host is the target
// and Method is the full name of the method.
func WithRetry(opts ...retry.Option) Option {
	more := retry.Options(opts...)
	return func(i *Interceptor) { i.retry = retry.Options(i.retry, more) }
}

// WithIdempotent declares methods safe to resend, beside those whose definition
// says so. Each name is a method, as in "/shop.Stock/Get", or a whole service, as
// in "/shop.Stock/", or "/" for every method.
func WithIdempotent(names ...string) Option {
	for _, name := range names {
		require(methodName.MatchString(name), "WithIdempotent(%q): want /package.Service/Method, /package.Service/ or /", name)
	}
	names = slices.Clone(names)
	return func(i *Interceptor) { i.declared = append(i.declared, names...) }
}

// WithCodes sets the codes that are retried, in place of Unavailable and
// DeadlineExceeded. It does not change which methods may be resent.
func WithCodes(retried ...codes.Code) Option {
	retried = slices.Clone(retried)
	return func(i *Interceptor) { i.codes = retried }
}

// WithHedge sends another copy of an idempotent unary call each time after
// passes with no answer, as [retry.Hedge] does. Only a call whose reply is a
// protocol buffer is hedged. Zero, the default, is off.
func WithHedge(after time.Duration) Option {
	require(after >= 0, "WithHedge(%v): must not be negative", after)
	return func(i *Interceptor) { i.hedge = after }
}

// WithHostPolicies replaces the default of one [policy.NewBudget] for each
// target; nil means no policies. build is called on the first call to each
// target, with the text that was given to grpc.NewClient.
//
// An interceptor remembers 10,000 targets at most. One that was forgotten to
// make room starts afresh.
func WithHostPolicies(build func(target string) []policy.Policy) Option {
	return func(i *Interceptor) { i.targets.build = build }
}

func require(ok bool, format string, args ...any) {
	if !ok {
		panic("grpcretry: " + fmt.Sprintf(format, args...))
	}
}
