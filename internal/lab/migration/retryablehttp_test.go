package migration_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

// clients returns a go-retryablehttp client and its translation.
func clients(base, limit time.Duration) (before, after *http.Client) {
	// Before
	rc := retryablehttp.NewClient()
	rc.RetryMax, rc.RetryWaitMin, rc.RetryWaitMax = 2, base, limit
	before = rc.StandardClient()

	// After
	after = httpx.NewClient(httpx.WithRetry(retry.WithMaxAttempts(3),
		retry.WithBackoff(backoff.FullJitter(backoff.Exponential(base, limit)))))

	rc.Logger = nil
	return before, after
}

// send makes one call to a server that always answers 503, and prints how it went.
func send(label string, client *http.Client, method string, body io.Reader) {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable)
	defer server.Close()

	req, err := http.NewRequest(method, server.URL, body)
	if err != nil {
		log.Panic(err)
	}
	status := "none"
	resp, err := client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		status = fmt.Sprint(resp.StatusCode)
	}
	fmt.Printf("%s: sent=%d response=%s error=%t\n", label, server.Count(), status, err != nil)
}

func Example_retryablehttpExhaustion() {
	before, after := clients(time.Millisecond, 10*time.Millisecond)
	send("before", before, http.MethodGet, nil)
	send("after", after, http.MethodGet, nil)
	// Output:
	// before: sent=3 response=none error=true
	// after: sent=3 response=503 error=false
}

func Example_retryablehttpPost() {
	before, after := clients(time.Millisecond, 10*time.Millisecond)
	keyed := httpx.NewClient(httpx.WithIdempotencyKeys(),
		httpx.WithRetry(retry.WithMaxAttempts(3), retry.WithBackoff(backoff.Constant(0))))

	send("before", before, http.MethodPost, strings.NewReader("order"))
	send("after", after, http.MethodPost, strings.NewReader("order"))
	send("after, with keys", keyed, http.MethodPost, strings.NewReader("order"))
	// Output:
	// before: sent=3 response=none error=true
	// after: sent=1 response=503 error=false
	// after, with keys: sent=3 response=503 error=false
}

func Example_retryablehttpStreamedBody() {
	before, after := clients(time.Millisecond, 10*time.Millisecond)
	stream := func(size int) io.Reader { // hides the type, so that the request gets no GetBody
		return struct{ io.Reader }{strings.NewReader(strings.Repeat("x", size))}
	}

	send("before, 128 KiB", before, http.MethodPut, stream(128<<10))
	send("after, 128 KiB", after, http.MethodPut, stream(128<<10))
	send("after, 32 KiB", after, http.MethodPut, stream(32<<10))
	// Output:
	// before, 128 KiB: sent=3 response=none error=true
	// after, 128 KiB: sent=1 response=503 error=false
	// after, 32 KiB: sent=3 response=503 error=false
}
