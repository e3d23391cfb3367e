package promretry_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/promretry"
)

func register(t testing.TB, registry prometheus.Registerer, opts ...promretry.Option) *promretry.Metrics {
	t.Helper()
	metrics, err := promretry.New(registry, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return metrics
}

// watched returns a function that makes a GET through a transport of its own.
func watched(t *testing.T, metrics *promretry.Metrics, name string, opts ...httpx.Option) (get func(target string)) {
	transport := httpx.NewTransport(flaky{}, append(opts, httpx.WithRetry(metrics.Option(), retry.WithName(name), retry.WithClock(clock.NewAuto())))...)
	metrics.Watch(name, transport)
	return func(target string) {
		resp, err := (&http.Client{Transport: transport}).Get("http://" + target)
		if testutil.Is(t, err, nil); err == nil {
			resp.Body.Close()
		}
	}
}

func TestTransportsShareARegistry(t *testing.T) {
	registry := prometheus.NewRegistry()
	var group sync.WaitGroup
	for _, name := range []string{"a", "b", "b"} {
		get := watched(t, register(t, registry), name)
		group.Go(func() { get("x.test/fail"); page(registry) })
	}
	group.Wait()
	testutil.Equal(t, "attempts", samples(registry, "retry_attempts"), []string{
		`retry_attempts_total{host="x.test",name="a"} 2`, `retry_attempts_total{host="x.test",name="b"} 4`})
	testutil.Equal(t, "budgets", len(samples(registry, "retry_budget")), 2)
}

func TestHostsAreBounded(t *testing.T) {
	for _, tt := range []struct {
		opts         []promretry.Option
		hosts, other int
	}{{nil, 101, 202}, {[]promretry.Option{promretry.WithMaxHosts(0)}, 1, 302}} {
		registry := prometheus.NewRegistry()
		get := watched(t, register(t, registry, tt.opts...), "crawl")
		get("%ff.test")
		get(strings.Repeat("a", 400))
		for n := range 300 {
			get(fmt.Sprint(n, ".test"))
		}
		testutil.Equal(t, "counters", len(samples(registry, "retry_attempts")), tt.hosts)
		testutil.Equal(t, "gauges", len(samples(registry, "retry_budget")), tt.hosts)
		testutil.Equal(t, "the rest", samples(registry, `retry_attempts_total{host="other"`),
			[]string{fmt.Sprint(`retry_attempts_total{host="other",name="crawl"} `, tt.other)})
	}
}

func TestNamesAreBounded(t *testing.T) {
	registry := prometheus.NewRegistry()
	counted := register(t, registry).Option()
	for n := range 1100 {
		_ = retry.Do(t.Context(), func(context.Context) error { return nil }, counted, retry.WithName(fmt.Sprint(n)))
	}
	testutil.Equal(t, "series", len(samples(registry, "retry_attempts")), 1001)
}

func TestCountsAgreeWithStats(t *testing.T) {
	registry := prometheus.NewRegistry()
	var stats retry.Stats
	opts := retry.Options(register(t, registry).Option(), retry.WithObserver(stats.Observe), retry.WithPolicy(policy.NewBreaker()), retry.WithClock(clock.NewAuto()))
	for _, err := range []error{nil, retry.Permanent(testutil.ErrBoom), testutil.ErrBoom, testutil.ErrBoom, nil} {
		_ = retry.Do(t.Context(), func(context.Context) error { return err }, opts)
	}
	n := stats.Snapshot()
	testutil.Equal(t, "samples", samples(registry, "retry_"), []string{
		fmt.Sprint(`retry_attempts_total{host="",name=""} `, n.Attempts),
		`retry_calls_total{host="",name="",stop="canceled"} 0`,
		`retry_calls_total{host="",name="",stop="exhausted"} 1`,
		`retry_calls_total{host="",name="",stop="not_retried"} 1`,
		`retry_calls_total{host="",name="",stop="refused"} 2`,
		`retry_calls_total{host="",name="",stop="succeeded"} 1`,
		fmt.Sprint(`retry_retries_total{host="",name=""} `, n.Retries),
	})
}

func TestSharedLabelsShowTheWorst(t *testing.T) {
	registry := prometheus.NewRegistry()
	metrics, open := register(t, registry), policy.NewBreaker()
	open.ForceOpen()
	metrics.WatchPolicies("db", policy.NewBudget(policy.WithTokens(7)), policy.NewBreaker(), policy.NewPause())
	stop := metrics.WatchPolicies("db", policy.NewBudget(policy.WithTokens(3)), open, policy.NewBreaker())
	testutil.Equal(t, "both", samples(registry, "retry_"), []string{`retry_breaker_state{host="",name="db"} 1`, `retry_budget_tokens{host="",name="db"} 3`})
	stop()
	testutil.Equal(t, "one", samples(registry, "retry_"), []string{`retry_breaker_state{host="",name="db"} 0`, `retry_budget_tokens{host="",name="db"} 7`})
}

func TestGaugesDuringAnAttempt(t *testing.T) {
	registry := prometheus.NewRegistry()
	metrics, limiter, pool := register(t, registry), policy.NewLimiter(), policy.NewPool([]string{"down", "up", "idle"}, policy.InOrder())
	metrics.WatchPolicies("db", limiter)
	promretry.WatchPool(metrics, "db", pool)
	got, err := retry.Across(t.Context(), pool, func(_ context.Context, member string) ([]string, error) {
		if member == "down" {
			return nil, testutil.ErrBoom
		}
		return samples(registry, "retry_"), nil
	}, retry.WithPolicy(limiter), retry.WithClock(clock.NewAuto()))
	testutil.Is(t, err, nil)
	for i := range got {
		got[i] = strings.Replace(got[i], `{host="",name="db"}`, "", 1)
	}
	testutil.Equal(t, "samples", got, []string{
		"retry_budget_tokens 9",
		"retry_limiter_in_flight 1", fmt.Sprint("retry_limiter_limit ", limiter.State().Limit), "retry_limiter_overloaded 0", "retry_limiter_waiting 0",
		"retry_pool_in_flight 1", "retry_pool_members 3", "retry_pool_members_set_aside 1",
	})
}

func TestErrorsNameTheCause(t *testing.T) {
	used, clashing := prometheus.NewRegistry(), prometheus.NewRegistry()
	register(t, used)
	clashing.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "retry_calls_total"}))
	for says, tt := range map[string]struct {
		registry prometheus.Registerer
		opt      promretry.Option
	}{
		"registry is nil":      {nil, promretry.WithMaxHosts(1)},
		"option is nil":        {used, nil},
		"WithMaxHosts(-1)":     {used, promretry.WithMaxHosts(-1)},
		"for 100 hosts, not 5": {used, promretry.WithMaxHosts(5)},
		"retry_calls_total":    {clashing, promretry.WithMaxHosts(5)},
	} {
		if _, err := promretry.New(tt.registry, tt.opt); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got error %v, want one that says %s", err, says)
		}
	}
}

func countedSuccess(t testing.TB) func() {
	opts := retry.Options(register(t, prometheus.NewRegistry()).Option(), retry.WithName("load"))
	return func() { _ = retry.Do(context.Background(), func(context.Context) error { return nil }, opts) }
}

func TestCountingAllocatesNothing(t *testing.T) {
	testutil.Equal(t, "allocations", testing.AllocsPerRun(100, countedSuccess(t)), 0)
}

func BenchmarkCountedSuccess(b *testing.B) {
	call := countedSuccess(b)
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
}

func TestWatchingNilFailsAtOnceAndNotAtEveryScrape(t *testing.T) {
	m := register(t, prometheus.NewRegistry())
	for says, watch := range map[string]func(){
		"Watch: the source":       func() { m.Watch("a", (*httpx.Transport)(nil)) },
		"WatchPolicies: a policy": func() { m.WatchPolicies("a", (*policy.Breaker)(nil)) },
		"WatchPool: the pool":     func() { promretry.WatchPool[string](m, "a", nil) },
	} {
		testutil.Equal(t, "panic", fmt.Sprint(testutil.Panic(watch)), "promretry: "+says+" must not be nil")
	}
}
