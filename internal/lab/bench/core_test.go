package main

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/retry"
)

const base, limit = 100 * time.Millisecond, 10 * time.Second

var errBoom = errors.New("boom")

//go:noinline
func succeed(context.Context) error { return nil }

//go:noinline
func fetchValue(context.Context) (int, error) { return 1, nil }

// A lib is one library's way to do a row's work.
type lib struct {
	name string
	call func() error
}

func serial(b *testing.B, libs ...lib) {
	for _, l := range libs {
		b.Run("lib="+l.name, func(b *testing.B) {
			for range b.N {
				if err := l.call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func parallel(b *testing.B, libs ...lib) {
	for _, l := range libs {
		b.Run("lib="+l.name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := l.call(); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
}

// prebuilt returns each library set up once, for 4 attempts a constant wait apart.
func prebuilt(ctx context.Context, wait time.Duration, op func(context.Context) error) []lib {
	ours := retry.Options(retry.WithMaxAttempts(4), retry.WithBackoff(backoff.Constant(wait)))
	eapache := retrier.New(retrier.ConstantBackoff(3, wait), nil)
	avastRetrier := avast.New(avast.Context(ctx), avast.Attempts(4), avast.Delay(wait), avast.DelayType(avast.FixedDelay))
	cenkaltiOpts := []cenkalti.RetryOption{cenkalti.WithMaxTries(4), cenkalti.WithBackOff(cenkalti.NewConstantBackOff(wait)), cenkalti.WithMaxElapsedTime(0)}
	sethvargoBackoff := sethvargo.WithMaxRetries(3, func(uint64) (time.Duration, bool) { return wait, false })
	executor := failsafe.With(retrypolicy.NewBuilder[struct{}]().WithMaxAttempts(4).WithDelay(wait).Build()).WithContext(ctx)
	return []lib{
		{"retrykit", func() error { return retry.Do(ctx, op, ours) }},
		{"eapache", func() error { return eapache.RunCtx(ctx, op) }},
		{"avast", func() error { return avastRetrier.Do(func() error { return op(ctx) }) }},
		{"cenkalti", func() error {
			_, err := cenkalti.Retry(ctx, func() (struct{}, error) { return struct{}{}, op(ctx) }, cenkaltiOpts...)
			return err
		}},
		{"sethvargo", func() error {
			return sethvargo.Do(ctx, sethvargoBackoff, func(ctx context.Context) error { return sethvargo.RetryableError(op(ctx)) })
		}},
		{"failsafe", func() error { return executor.Run(func() error { return op(ctx) }) }},
	}
}

func BenchmarkPrebuiltDo(b *testing.B) { serial(b, prebuilt(b.Context(), base, succeed)...) }

func BenchmarkPrebuiltRun(b *testing.B) {
	ctx, ours, eapache := b.Context(), retry.Options(retry.WithMaxAttempts(4)), retrier.New(retrier.ConstantBackoff(3, base), nil)
	value := 0
	serial(b,
		lib{"retrykit", func() (err error) { value, err = retry.Run(ctx, fetchValue, ours); return err }},
		lib{"eapache", func() error {
			return eapache.RunCtx(ctx, func(ctx context.Context) (err error) { value, err = fetchValue(ctx); return err })
		}})
	runtime.KeepAlive(value)
}

func BenchmarkPrebuiltUnderDeadline(b *testing.B) {
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	serial(b, prebuilt(ctx, base, succeed)...)
}

func BenchmarkInline(b *testing.B) {
	ctx := b.Context()
	serial(b,
		lib{"retrykit", func() error {
			return retry.Do(ctx, succeed, retry.WithMaxAttempts(4), retry.WithBackoff(backoff.FullJitter(backoff.Exponential(base, limit))))
		}},
		lib{"eapache", func() error {
			r := retrier.New(retrier.LimitedExponentialBackoff(3, base, limit), nil)
			r.SetJitter(1)
			return r.RunCtx(ctx, succeed)
		}},
		lib{"avast", func() error {
			return avast.New(avast.Context(ctx), avast.Attempts(4), avast.Delay(base), avast.MaxDelay(limit), avast.DelayType(avast.FullJitterBackoffDelay)).
				Do(func() error { return succeed(ctx) })
		}},
		lib{"cenkalti", func() error {
			curve := &cenkalti.ExponentialBackOff{InitialInterval: base, MaxInterval: limit, Multiplier: 2, RandomizationFactor: 0.5}
			_, err := cenkalti.Retry(ctx, func() (int, error) { return fetchValue(ctx) }, cenkalti.WithMaxTries(4), cenkalti.WithBackOff(curve))
			return err
		}},
		lib{"sethvargo", func() error {
			return sethvargo.Do(ctx, sethvargo.WithMaxRetries(3, sethvargo.WithFullJitter(sethvargo.WithCappedDuration(limit, sethvargo.NewExponential(base)))), succeed)
		}},
		lib{"failsafe", func() error {
			p := retrypolicy.NewBuilder[struct{}]().WithMaxAttempts(4).WithBackoff(base, limit).WithJitterFactor(0.5).Build()
			return failsafe.With(p).WithContext(ctx).Run(func() error { return succeed(ctx) })
		}})
}

func BenchmarkThreeFailures(b *testing.B) {
	runs := 0
	serial(b, prebuilt(b.Context(), 0, func(ctx context.Context) error {
		if runs++; runs%4 != 0 {
			return errBoom
		}
		return succeed(ctx)
	})...)
}

// The heap and stack held by each of many calls in backoff.
func BenchmarkWaiting(b *testing.B) {
	held := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	// The runtime keeps the record of every goroutine that it ever made, and the
	// first library should not pay for them.
	var warm sync.WaitGroup
	warm.Add(waitingCalls)
	for range waitingCalls {
		go func() { warm.Done(); warm.Wait() }()
	}
	warm.Wait()
	for i, l := range prebuilt(b.Context(), 0, nil) {
		b.Run("lib="+l.name, func(b *testing.B) {
			total := 0.0
			for range b.N {
				ctx, cancel := context.WithCancel(b.Context())
				var failed, ended sync.WaitGroup
				call := prebuilt(ctx, time.Minute, func(context.Context) error { failed.Done(); return errBoom })[i].call
				total -= held()
				failed.Add(waitingCalls)
				ended.Add(waitingCalls)
				for range waitingCalls {
					go func() { _ = call(); ended.Done() }()
				}
				failed.Wait()
				total += held()
				cancel()
				ended.Wait()
			}
			b.ReportMetric(total/float64(b.N*waitingCalls), "held/call")
		})
	}
}
