package main

import (
	"context"
	"io"
	"log/slog"
	"testing"

	avast "github.com/avast/retry-go/v5"
	"github.com/eapache/go-resiliency/breaker"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ours(ctx context.Context, opts ...retry.Option) lib {
	bundle := retry.Options(opts...)
	return lib{"retrykit", func() error { _, err := retry.Run(ctx, fetchValue, bundle); return err }}
}

func failsafeWith(ctx context.Context, op func(context.Context) (int, error), policies ...failsafe.Policy[int]) lib {
	executor := failsafe.With(policies...).WithContext(ctx)
	return lib{"failsafe", func() error { _, err := executor.Get(func() (int, error) { return op(ctx) }); return err }}
}

func retries() retrypolicy.Builder[int] { return retrypolicy.NewBuilder[int]().WithMaxAttempts(4) }

func avastWithBreaker(ctx context.Context, opts ...avast.Option) lib {
	r := avast.NewWithData[int](append(opts, avast.Context(ctx), avast.Attempts(4))...)
	cb := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{})
	return lib{"avast+gobreaker", func() error {
		_, err := r.Do(func() (int, error) { return cb.Execute(func() (int, error) { return fetchValue(ctx) }) })
		return err
	}}
}

// avast and gobreaker are let off the budget.
func guarded(ctx context.Context) []lib {
	return []lib{
		ours(ctx, retry.WithPolicy(policy.NewBudget(), policy.NewBreaker())),
		avastWithBreaker(ctx),
		failsafeWith(ctx, fetchValue, retries().WithBudget(budget.New()).Build(), circuitbreaker.NewWithDefaults[int]()),
	}
}

func BenchmarkBudgetAndBreaker(b *testing.B)         { serial(b, guarded(b.Context())...) }
func BenchmarkBudgetAndBreakerParallel(b *testing.B) { parallel(b, guarded(b.Context())...) }

func BenchmarkPolicy(b *testing.B) {
	ctx := b.Context()
	with := func(p policy.Policy) lib { return ours(ctx, retry.WithPolicy(p)) }
	peer := func(p failsafe.Policy[int]) lib { return failsafeWith(ctx, fetchValue, retries().Build(), p) }
	r, cb := retrier.New(retrier.ConstantBackoff(3, base), nil), breaker.New(5, 1, limit)
	eapache := lib{"eapache", func() error {
		return r.RunCtx(ctx, func(ctx context.Context) error { return cb.Run(func() error { return succeed(ctx) }) })
	}}
	for _, row := range []struct {
		name string
		libs []lib
	}{
		{"Budget", []lib{with(policy.NewBudget()), failsafeWith(ctx, fetchValue, retries().WithBudget(budget.New()).Build())}},
		{"Breaker", []lib{with(policy.NewBreaker()), avastWithBreaker(ctx), eapache, peer(circuitbreaker.NewWithDefaults[int]())}},
		{"BreakerByRate", []lib{
			with(policy.NewBreaker(policy.WithFailureRate(0.5, 20, limit))),
			peer(circuitbreaker.NewBuilder[int]().WithFailureRateThreshold(0.5, 20, limit).Build()),
		}},
		{"Bulkhead", []lib{with(policy.NewBulkhead(8)), peer(bulkhead.New[int](8))}},
		{"Throttle", []lib{with(policy.NewThrottle()), peer(adaptivethrottler.NewWithDefaults[int]())}},
		{"Pause", []lib{with(policy.NewPause())}},
	} {
		b.Run(row.name, func(b *testing.B) { serial(b, row.libs...) })
	}
}

func BenchmarkObserver(b *testing.B) {
	ctx := b.Context()
	b.Run("Stats", func(b *testing.B) {
		serial(b, ours(ctx, retry.WithObserver(new(retry.Stats).Observe)),
			failsafeWith(ctx, fetchValue, retries().OnSuccess(func(failsafe.ExecutionEvent[int]) {}).Build()))
	})
	b.Run("Logger", func(b *testing.B) {
		serial(b, ours(ctx, retry.WithLogger(slog.New(slog.NewJSONHandler(io.Discard, nil)))))
	})
}

func BenchmarkAttemptTimeout(b *testing.B) {
	ctx := b.Context()
	serial(b, ours(ctx, retry.WithAttemptTimeout(limit)), failsafeWith(ctx, fetchValue, retries().Build(), timeout.New[int](limit)))
}

func BenchmarkHedge(b *testing.B) {
	ctx := b.Context()
	serial(b, lib{"retrykit", func() error { _, err := retry.Hedge(ctx, limit, fetchValue); return err }},
		failsafeWith(ctx, fetchValue, hedgepolicy.NewWithDelay[int](limit)))
}

// A hundred polls, with no wait between them.
func BenchmarkUntil(b *testing.B) {
	ctx, polls := b.Context(), 0
	poll := func(ctx context.Context) (int, error) { polls++; return polls % 100, succeed(ctx) }
	opts := retry.Options(retry.Forever(), retry.WithBackoff(backoff.Constant(0)))
	serial(b, lib{"retrykit", func() error { _, err := retry.Until(ctx, poll, func(n int) bool { return n == 0 }, opts); return err }},
		failsafeWith(ctx, poll, retries().WithMaxAttempts(-1).HandleIf(func(n int, _ error) bool { return n != 0 }).Build()))
}
