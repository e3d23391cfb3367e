package retry_test

import (
	"context"
	"errors"
	"expvar"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/retry"
)

// These are declared one by one, so that each example is shown with only the imports that it uses.

var ctx = context.Background()

var errBusy = errors.New("busy")

var errNotFound = errors.New("not found")

// instantly keeps the examples from really waiting.
var instantly = retry.WithClock(clock.NewAuto())

// flaky returns an operation that fails n times, and then succeeds.
func flaky(n int) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		if n--; n >= 0 {
			return "", errBusy
		}
		return "hello", nil
	}
}

func ExampleRun() {
	load := flaky(1)
	greeting, err := retry.Run(ctx, load)
	fmt.Println(greeting, err)
	// Output: hello <nil>
}

func ExampleDo() {
	attempts := 0
	err := retry.Do(ctx, func(context.Context) error {
		attempts++
		return errBusy
	}, retry.WithMaxAttempts(3), instantly)
	fmt.Println(attempts, errors.Is(err, errBusy), errors.Is(err, retry.ErrExhausted))
	// Output: 3 true true
}

func ExampleOptions() {
	patient := retry.Options(
		retry.WithMaxElapsed(2*time.Minute), // long enough for a deploy
		retry.WithAttemptTimeout(5*time.Second),
		retry.WithBackoff(backoff.EqualJitter(backoff.Exponential(time.Second, 5*time.Second))),
	)
	fmt.Println(retry.Run(ctx, flaky(20), patient, instantly))
	// Output: hello <nil>
}

func ExamplePermanent() {
	err := retry.Do(ctx, func(context.Context) error { return retry.Permanent(errNotFound) })
	fmt.Println(err == errNotFound)
	// Output: true
}

func ExampleWithRetryIf() {
	onlyBusy := retry.WithRetryIf(func(err error) bool { return errors.Is(err, errBusy) })
	fmt.Println(retry.Do(ctx, func(context.Context) error { return errNotFound }, onlyBusy))
	// Output: not found
}

func ExampleAfter() {
	err := retry.Do(ctx, func(context.Context) error { return retry.After(errBusy, time.Hour) })
	fmt.Println(err)
	// Output: busy (gave up after 1 attempt: retries exhausted: the server asked for a wait of 1h0m0s, more than WithMaxRetryAfter(1m0s))
}

func ExampleError() {
	_, err := retry.Run(ctx, flaky(9), instantly)
	if e, ok := errors.AsType[*retry.Error](err); ok {
		fmt.Printf("%d attempts; last: %v; reason: %v\n", e.Attempts, e.Last, e.Reason)
	}
	// Output: 4 attempts; last: busy; reason: retries exhausted: attempt limit reached
}

func ExampleUntil() {
	progress := 0
	jobStatus := func(context.Context) (int, error) { progress += 50; return progress, nil }

	percent, err := retry.Until(ctx, jobStatus, func(percent int) bool { return percent == 100 },
		retry.WithMaxElapsed(10*time.Minute))
	fmt.Println(percent, err)
	// Output: 100 <nil>
}

func ExampleHedge() {
	var copies atomic.Int32
	lookUp := func(ctx context.Context) (string, error) {
		if copies.Add(1) == 1 { // the first replica is stuck
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "from the second replica", nil
	}

	answer, err := retry.Hedge(ctx, 20*time.Millisecond, lookUp)
	fmt.Println(answer, err)
	// Output: from the second replica <nil>
}

func ExampleWithResetAfter() {
	c, sessions := clock.NewAuto(), 0
	listen := func(ctx context.Context) error {
		if sessions++; sessions == 10 {
			return nil
		}
		return errors.Join(c.Sleep(ctx, time.Hour), errors.New("connection lost"))
	}

	reconnect := retry.Options(retry.WithMaxElapsed(5*time.Minute), retry.WithResetAfter(time.Minute))
	err := retry.Do(ctx, listen, reconnect, retry.WithClock(c))
	fmt.Println(sessions, err)
	// Output: 10 <nil>
}

func ExampleConfig() {
	flags := flag.NewFlagSet("example", flag.ExitOnError)

	var config retry.Config
	if err := config.Set(os.Getenv("EXAMPLE_RETRY")); err != nil {
		log.Fatal(err)
	}
	flags.Var(&config, "retry", "retry settings, such as attempts=5,base=100ms")

	_ = flags.Parse([]string{"-retry", "Base=1ms, attempts=6"})
	fmt.Println(config)
	fmt.Println(retry.Run(ctx, flaky(5), config.Option()))
	// Output:
	// attempts=6,base=1ms
	// hello <nil>
}

func ExampleWithObserver() {
	watch := retry.WithObserver(func(_ context.Context, e retry.Event) {
		fmt.Println(e.Name, e.Attempt, e.Stop, e.Err)
	})
	_, _ = retry.Run(ctx, flaky(2), watch, retry.WithName("greet"), instantly)
	// Output:
	// greet 1 retrying busy
	// greet 2 retrying busy
	// greet 3 succeeded <nil>
}

func ExampleWithLogger() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: dropTime}))
	_, _ = retry.Run(ctx, flaky(1), retry.WithLogger(logger), retry.WithName("greet"),
		retry.WithBackoff(backoff.Constant(time.Millisecond)))
	// Output:
	// level=INFO msg=retrying name=greet attempt=1 delay=1ms error=busy
	// level=INFO msg=recovered name=greet attempt=2 stop=succeeded
}

func dropTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func ExampleStats() {
	var stats retry.Stats
	counted := retry.WithObserver(stats.Observe)
	_, _ = retry.Run(ctx, flaky(1), counted, instantly)
	fmt.Println(stats.Snapshot().RetryRate())

	vars := new(expvar.Map) // or expvar.Publish("retries", &stats)
	vars.Set("retries", &stats)
	fmt.Println(vars)
	// Output:
	// 0.5
	// {"retries": {"calls":1,"attempts":2,"retries":1,"recovered":1,"failed":0,"refused":0,"retry_rate":0.5}}
}

// All three copies get a connection, so the two that lose must be closed.
func ExampleWithRelease() {
	var dialing sync.WaitGroup
	dialing.Add(3)
	dial := func(context.Context) (string, error) {
		dialing.Done()
		dialing.Wait()
		return "a connection", nil
	}

	var closed atomic.Int32
	conn, err := retry.Hedge(ctx, time.Millisecond, dial, retry.WithMaxCopies(3),
		retry.WithRelease(func(string) { closed.Add(1) }))
	fmt.Println(conn, err, closed.Load())
	// Output: a connection <nil> 2
}
