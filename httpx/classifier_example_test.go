package httpx_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

func ExampleWithClassifier() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Reply(400, `{"code": "ThrottlingException"}`), httpxtest.OK)
	defer server.Close()

	throttled := httpx.WithClassifier(func(e httpx.Exchange) httpx.Verdict {
		if e.Response != nil && e.Response.StatusCode == 400 && bytes.Contains(e.Peek(), []byte("Throttling")) {
			return httpx.Verdict{Decision: httpx.Retry, After: time.Second}
		}
		return httpx.Verdict{}
	})
	instant := httpx.WithRetry(retry.WithClock(clock.NewAuto())) // skips the wait
	resp, err := httpx.NewClient(throttled, instant).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}

func ExampleShouldRetryHeader() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Reply(500, "it will not help", "Stripe-Should-Retry", "false"))
	defer server.Close()

	resp, err := httpx.NewClient(httpx.WithClassifier(httpx.ShouldRetryHeader)).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 500 Internal Server Error on attempt 1
}

func ExampleGitHubRateLimit() {
	reset := fmt.Sprint(time.Now().Add(30 * time.Second).Unix())
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Reply(403, "", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), httpxtest.OK)
	defer server.Close()

	instant := httpx.WithRetry(retry.WithClock(clock.NewAuto())) // skips the wait
	resp, err := httpx.NewClient(httpx.WithClassifier(httpx.GitHubRateLimit), instant).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}

func ExampleRateLimitHeaders() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Reply(429, "", "RateLimit", `"api";r=0;t=30`), httpxtest.OK)
	defer server.Close()
	fake := clock.NewAuto() // skips the wait
	began := fake.Now()

	client := httpx.NewClient(httpx.WithClassifier(httpx.RateLimitHeaders), httpx.WithRetry(retry.WithClock(fake)))
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	fmt.Println("waited for the reset:", fake.Now().Sub(began) >= 30*time.Second)
	// Output:
	// 200 OK on attempt 2
	// waited for the reset: true
}
