package httpx_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// The transport has made 4 attempts, so the loop around it adds none.
func ExampleDo() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable)
	defer server.Close()
	instant := retry.WithClock(clock.NewAuto()) // skips the waits
	client, ctx := httpx.NewClient(httpx.WithRetry(instant)), context.Background()

	page, err := retry.Run(ctx, func(ctx context.Context) ([]byte, error) {
		req, _ := http.NewRequestWithContext(ctx, "GET", server.URL, nil)
		resp, err := httpx.Do(client, req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return io.ReadAll(resp.Body)
	}, instant)
	if status, ok := errors.AsType[*httpx.StatusError](err); ok {
		fmt.Println(status.StatusCode, "and", len(page), "bytes after", server.Count(), "requests")
	}
	// Output: 503 and 0 bytes after 4 requests
}

// A shop calls a database that is down. Its client would retry the shop's 502,
// and so make 16 queries, if the handler did not tell it not to.
func ExampleNewHandler() {
	database := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable)
	defer database.Close()
	client := httpx.NewClient(httpx.WithRetry(retry.WithClock(clock.NewAuto()))) // the clock skips the waits

	mux := http.NewServeMux()
	mux.HandleFunc("GET /stock", func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), "GET", database.URL, nil)
		count, err := httpx.JSON[int](client, req)
		if err != nil {
			http.Error(w, "the database is down", http.StatusBadGateway)
			return
		}
		fmt.Fprintln(w, count)
	})
	handler := httpx.NewHandler(mux, policy.NewBulkhead(100, policy.WithSlotWait(0)))
	shop := httptest.NewServer(handler)
	defer shop.Close()

	resp, err := httpx.NewClient().Get(shop.URL + "/stock")
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	fmt.Println("X-Should-Retry:", resp.Header.Get("X-Should-Retry"))
	fmt.Println("queries:", database.Count())
	// Output:
	// 502 Bad Gateway on attempt 1
	// X-Should-Retry: false
	// queries: 4
}

// A search is a POST that only reads, so it may be resent. An order may not.
func ExampleWhen() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK, httpxtest.Unavailable)
	defer server.Close()

	isSearch := func(r *http.Request) bool { return r.URL.Path == "/search" }
	client := httpx.NewClient(httpx.When(isSearch, httpx.WithIdempotent()))
	for _, path := range []string{"/search", "/order"} {
		resp, err := client.Post(server.URL+path, "text/plain", strings.NewReader("widgets"))
		if err != nil {
			log.Panic(err)
		}
		resp.Body.Close()
		fmt.Println(path, resp.StatusCode, "on attempt", httpx.Attempt(resp.Request))
	}
	// Output:
	// /search 200 on attempt 2
	// /order 503 on attempt 1
}

func ExampleWithResendOn() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Reply(429, "slow down"), httpxtest.OK)
	defer server.Close()

	client := httpx.NewClient(httpx.WithResendOn(http.StatusTooManyRequests))
	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("one widget"))
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}

// This stream sends one event, and then nothing more.
func ExampleWithIdleTimeout() {
	events := httpxtest.Reply(200, "data: one\n\ndata: two\n\n", "Content-Type", "text/event-stream")
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.CutAfter(len("data: one\n\n"), events, httpxtest.Hang))
	defer server.Close()

	resp, err := httpx.NewClient(httpx.WithIdleTimeout(200 * time.Millisecond)).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	fmt.Println(err)
	// Output: no progress for 200ms (see httpx.WithIdleTimeout)
}

// The first attempt fails to get a token, so even a POST can be tried again.
func ExampleErrNotSent() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.OK)
	defer server.Close()
	failures := []error{errors.New("the token service is restarting"), nil}
	newToken := func() (token string, err error) {
		err, failures = failures[0], failures[1:]
		return "token", err
	}

	authorize := httpxtest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		token, err := newToken()
		if err != nil {
			if req.Body != nil {
				req.Body.Close()
			}
			return nil, fmt.Errorf("%w: %w", httpx.ErrNotSent, err)
		}
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
		return server.Transport.RoundTrip(req)
	})
	client := &http.Client{Transport: httpx.NewTransport(authorize)}
	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("one widget"))
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}
