package httpx_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleWithAttemptHook() {
	server := httpxtest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		fmt.Println("got attempt", req.Header.Get("X-Attempt"))
		return &http.Response{StatusCode: http.StatusServiceUnavailable}, nil
	})
	numbered := httpx.Options(
		httpx.WithRetry(retry.WithMaxAttempts(2), retry.WithClock(clock.NewAuto())),
		httpx.WithAttemptHook(func(req *http.Request) (context.Context, func(*http.Response, error)) {
			req.Header.Set("X-Attempt", strconv.Itoa(httpx.Attempt(req)))
			return req.Context(), func(resp *http.Response, err error) { fmt.Println(resp != nil && resp.StatusCode == 503, err) }
		}),
	)
	resp, err := (&http.Client{Transport: httpx.NewTransport(server, numbered)}).Get("http://shop.test")
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	// Output:
	// got attempt 1
	// true <nil>
	// got attempt 2
	// true <nil>
}

type tracedKey string

// A valueTracer adds a value to the context of each attempt.
type valueTracer struct{}

func (valueTracer) StartCall(ctx context.Context, _ string) context.Context { return ctx }
func (valueTracer) Observe(context.Context, retry.Event)                    {}
func (valueTracer) StartAttempt(ctx context.Context, _ policy.Attempt) (context.Context, func(policy.Result)) {
	return context.WithValue(ctx, tracedKey("tracer"), "inner"), func(policy.Result) {}
}

func TestInnerRequestHasTheValuesOfTracerAndHookButOutlivesTheLoop(t *testing.T) {
	httpxtest.InBubbles(t, func(t *testing.T, p httpxtest.Protocol) {
		server := httpxtest.Piped(t, p, httpxtest.Drip(200, 3, time.Second))
		var sent context.Context
		inner := httpxtest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			sent = req.Context()
			return server.Transport.RoundTrip(req)
		})
		transport := httpx.NewTransport(inner, httpx.WithRetry(retry.WithTracer(valueTracer{}), retry.WithAttemptTimeout(time.Minute)),
			httpx.WithAttemptHook(func(req *http.Request) (context.Context, func(*http.Response, error)) {
				req.Header.Set("X-Trace", "1")
				return context.WithValue(req.Context(), tracedKey("hook"), "hooked"), func(*http.Response, error) {}
			}))
		ctx, cancel := context.WithCancelCause(t.Context())
		req, _ := http.NewRequestWithContext(context.WithValue(ctx, tracedKey("tracer"), "outer"), "GET", server.URL, nil)
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()

		testutil.Equal(t, "values", []any{sent.Value(tracedKey("tracer")), sent.Value(tracedKey("hook"))}, []any{"inner", "hooked"})
		testutil.Equal(t, "the caller's headers", len(req.Header), 0)
		testutil.Is(t, resp.Request.Context().Err(), nil)
		_, err = io.ReadFull(resp.Body, make([]byte, 2))
		testutil.Is(t, err, nil)
		cancel(testutil.ErrBoom)
		testutil.Is(t, context.Cause(sent), testutil.ErrBoom)
	})
}

func TestAttemptHookHearsOfAPanic(t *testing.T) {
	var heard error
	transport := httpx.NewTransport(httpxtest.RoundTripFunc(func(*http.Request) (*http.Response, error) { panic("oops") }),
		httpx.WithAttemptHook(func(req *http.Request) (context.Context, func(*http.Response, error)) {
			return req.Context(), func(_ *http.Response, err error) { heard = err }
		}))
	req, _ := http.NewRequestWithContext(t.Context(), "GET", "http://shop.test", nil)
	testutil.Equal(t, "panic", testutil.Panic(func() { _, _ = transport.RoundTrip(req) }), "oops")
	testutil.Equal(t, "heard", fmt.Sprint(heard), "httpx: the attempt panicked")

	for _, bad := range []httpx.Option{httpx.WithAttemptHook(nil), httpx.Options(nil)} {
		_, err := httpx.NewTransport(transport, bad).RoundTrip(req)
		testutil.Is(t, err, retry.ErrInvalidOption)
	}
}
