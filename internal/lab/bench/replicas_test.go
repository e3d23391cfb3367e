package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func poolOf(n int) *policy.Pool[string] {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf("https://replica%d.example.test", i)
	}
	return policy.NewPool(members)
}

func across(ctx context.Context, members int) lib {
	pool := poolOf(members)
	fetch := func(ctx context.Context, _ string) (int, error) { return fetchValue(ctx) }
	return lib{"retrykit", func() error { _, err := retry.Across(ctx, pool, fetch); return err }}
}

func BenchmarkAcross(b *testing.B) {
	for _, members := range []int{3, 1000} {
		b.Run(fmt.Sprint(members, "Members"), func(b *testing.B) { serial(b, across(b.Context(), members)) })
	}
}

func BenchmarkAcrossParallel(b *testing.B) { parallel(b, across(b.Context(), 3)) }

func BenchmarkLimiter(b *testing.B) {
	ctx := b.Context()
	serial(b, ours(ctx, retry.WithPolicy(policy.NewLimiter())),
		failsafeWith(ctx, fetchValue, retries().Build(), adaptivelimiter.NewWithDefaults[int]()))
}

// The quantile starts from a delay of an hour, so that no copy starts. failsafe-go
// has a fixed delay.
func BenchmarkHedgeQuantile(b *testing.B) {
	ctx, q, fake := b.Context(), policy.NewQuantile(0.95), clock.NewFake()
	learn := retry.WithPolicy(q)
	for q.Delay() == clock.Never {
		_ = retry.Do(ctx, func(context.Context) error { fake.Advance(time.Hour); return nil }, learn, retry.WithClock(fake))
	}
	serial(b, lib{"retrykit", func() error { _, err := retry.Hedge(ctx, q.Delay(), fetchValue, learn); return err }},
		failsafeWith(ctx, fetchValue, hedgepolicy.NewWithDelay[int](limit)))
}

func BenchmarkHTTPReplicas(b *testing.B) {
	m := newMemory("{}")
	for _, row := range []struct {
		name string
		opt  httpx.Option
	}{
		{"Pool", httpx.WithPool("host0.example.test", poolOf(3))},
		{"HedgeQuantile", httpx.WithHedgeQuantile(0.999)},
	} {
		b.Run(row.name, func(b *testing.B) {
			exchange(b, m, []sender{{"retrykit", httpx.NewTransport(m, row.opt).RoundTrip}}, gets(b.Context(), 1))
		})
	}
}
