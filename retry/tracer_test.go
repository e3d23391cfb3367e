package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

type pathKey struct{}

// A pathTracer keeps the path of the current span in the context, and says what happens on it.
type pathTracer func(...any)

func (pathTracer) StartCall(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, pathKey{}, name)
}

func (say pathTracer) StartAttempt(ctx context.Context, a policy.Attempt) (context.Context, func(policy.Result)) {
	path := fmt.Sprint(ctx.Value(pathKey{}), "/", a.Number)
	return context.WithValue(ctx, pathKey{}, path), func(r policy.Result) { say(path, r.Outcome) }
}

func (say pathTracer) Observe(ctx context.Context, e retry.Event) { say(ctx.Value(pathKey{}), e.Stop) }

func ExampleWithTracer() {
	_ = retry.Do(context.Background(), func(ctx context.Context) error {
		if ctx.Value(pathKey{}) == "load/1" {
			return errors.New("busy")
		}
		return nil
	}, retry.WithTracer(pathTracer(func(words ...any) { fmt.Println(words...) })), retry.WithName("load"), retry.WithClock(clock.NewAuto()))
	// Output:
	// load/1 failure
	// load retrying
	// load/2 success
	// load succeeded
}

func TestTracerHearsOnlyWhatBegins(t *testing.T) {
	var heard []string
	traced := retry.Options(
		retry.WithTracer(pathTracer(func(...any) { t.Error("the replaced tracer was called") })),
		retry.WithTracer(pathTracer(func(words ...any) { heard = append(heard, fmt.Sprint(words)) })))
	explode := func(context.Context) error { panic("oops") }

	testutil.Panic(func() { _ = retry.Do(t.Context(), explode, traced, retry.WithName("panics")) })
	_ = retry.Do(t.Context(), explode, traced, retry.WithName("gated"), retry.WithPolicy(policy.Gate(func(context.Context) error { return boom })))
	testutil.Is(t, retry.Do(t.Context(), explode, traced, retry.WithTracer(nil)), retry.ErrInvalidOption)
	testutil.Equal(t, "heard", heard, []string{"[panics/1 abandoned]", "[gated refused]"})
}

func TestEveryLoopTracesItsAttemptsUnderItsCall(t *testing.T) {
	op := func(context.Context) (int, error) { return 0, nil }
	onMember := func(ctx context.Context, _ string) (int, error) { return op(ctx) }
	for name, loop := range map[string]func(retry.Option) (int, error){
		"Run":   func(o retry.Option) (int, error) { return retry.Run(t.Context(), op, o) },
		"Hedge": func(o retry.Option) (int, error) { return retry.Hedge(t.Context(), clock.Never, op, o) },
		"Across": func(o retry.Option) (int, error) {
			return retry.Across(t.Context(), policy.NewPool([]string{"a"}), onMember, o)
		},
		"Until": func(o retry.Option) (int, error) {
			return retry.Until(t.Context(), op, func(int) bool { return true }, o, retry.Forever())
		},
	} {
		var heard []string
		_, _ = loop(retry.Options(retry.WithName(name), retry.WithTracer(pathTracer(func(words ...any) { heard = append(heard, fmt.Sprint(words[0])) }))))
		testutil.Equal(t, "paths", heard, []string{name + "/1", name})
	}
}
