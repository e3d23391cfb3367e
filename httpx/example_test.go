package httpx_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// serve starts a server that answers with each handler in turn.
func serve(handlers ...http.HandlerFunc) *ht.Server { return ht.NewServer(ht.HTTP1, handlers...) }

// show prints a response.
func show(resp *http.Response, err error) {
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	fmt.Printf("%d on attempt %d: %q, %v\n", resp.StatusCode, httpx.Attempt(resp.Request), text, err)
}

func ExampleNewClient() {
	server := serve(ht.Unavailable, ht.OK)
	defer server.Close()

	client := httpx.NewClient()
	show(client.Get(server.URL))
	// Output: 200 on attempt 2: "ok", <nil>
}

func ExampleNewTransport() {
	server := serve(ht.Hang, ht.OK)
	defer server.Close()

	client := &http.Client{Transport: httpx.NewTransport(http.DefaultTransport,
		httpx.WithRetry(retry.WithMaxElapsed(time.Minute)),
		httpx.WithStallTimeout(200*time.Millisecond),
	)}
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func ExampleErrOutcomeUnknown() {
	server := serve(ht.Abort)
	defer server.Close()

	_, err := httpx.NewClient().Post(server.URL, "text/plain", strings.NewReader("one widget"))
	if errors.Is(err, httpx.ErrOutcomeUnknown) {
		fmt.Println("check before you order again")
	}
	// Output: check before you order again
}

func ExampleWithIdempotencyKeys() {
	server := serve(ht.Abort, ht.OK)
	defer server.Close()

	client := httpx.NewClient(httpx.WithIdempotencyKeys(), instant())
	show(client.Post(server.URL, "text/plain", strings.NewReader("one widget")))
	// Output: 200 on attempt 2: "ok", <nil>
}

func ExampleOverride() {
	server := serve(ht.Unavailable, ht.OK)
	defer server.Close()
	ctx := context.Background()

	ctx = httpx.Override(ctx, httpx.WithIdempotent(), httpx.WithRetry(retry.WithMaxAttempts(2)))
	search, _ := http.NewRequestWithContext(ctx, "POST", server.URL, strings.NewReader("widgets"))
	show(httpx.NewClient(instant()).Do(search))
	// Output: 200 on attempt 2: "ok", <nil>
}

func ExampleSetFileBody() {
	server := serve(ht.Unavailable, ht.OK)
	defer server.Close()
	file, err := os.Open("example_test.go")
	if err != nil {
		log.Panic(err)
	}

	req, _ := http.NewRequest("PUT", server.URL, nil)
	if err := httpx.SetFileBody(req, file); err != nil {
		log.Panic(err)
	}
	defer file.Close()
	show(httpx.NewClient(instant()).Do(req))
	// Output: 200 on attempt 2: "ok", <nil>
}

func ExampleJSON() {
	server := serve(ht.Unavailable, ht.Reply(200, `{"name": "widget"}`), ht.Reply(404, "no such item"))
	defer server.Close()
	client := httpx.NewClient(instant())
	type Item struct{ Name string }

	for range 2 {
		req, _ := http.NewRequest("GET", server.URL, nil)
		item, err := httpx.JSON[Item](client, req)
		if status, ok := errors.AsType[*httpx.StatusError](err); ok {
			fmt.Printf("%d: %s\n", status.StatusCode, status.Body)
			continue
		}
		fmt.Println(item.Name, err)
	}
	// Output:
	// widget <nil>
	// 404: no such item
}

// This server hangs up after every five bytes.
func Example_resumedDownload() {
	server := serve(ht.CutAfter(5, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("the whole of the file"))
	}, ht.Abort))
	defer server.Close()

	show(httpx.NewClient(instant()).Get(server.URL))
	// Output: 200 on attempt 1: "the whole of the file", <nil>
}

func ExampleWithHedge() {
	server := serve(ht.Hang, ht.OK)
	defer server.Close()

	client := httpx.NewClient(httpx.WithHedge(100 * time.Millisecond))
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func ExampleWithClassifier() {
	server := serve(ht.Reply(400, `{"code": "ThrottlingException"}`), ht.OK)
	defer server.Close()

	throttled := httpx.WithClassifier(func(e httpx.Exchange) httpx.Verdict {
		if e.Response != nil && e.Response.StatusCode == 400 && bytes.Contains(e.Peek(), []byte("Throttling")) {
			return httpx.Verdict{Decision: httpx.Retry, After: time.Second}
		}
		return httpx.Verdict{}
	})
	show(httpx.NewClient(throttled, instant()).Get(server.URL))
	// Output: 200 on attempt 2: "ok", <nil>
}

func ExampleShouldRetryHeader() {
	server := serve(ht.Reply(500, "it will not help", "Stripe-Should-Retry", "false"))
	defer server.Close()

	show(httpx.NewClient(httpx.WithClassifier(httpx.ShouldRetryHeader)).Get(server.URL))
	// Output: 500 on attempt 1: "it will not help", <nil>
}

func ExampleGitHubRateLimit() {
	reset := fmt.Sprint(time.Now().Add(30 * time.Second).Unix())
	server := serve(ht.Reply(403, "", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), ht.OK)
	defer server.Close()

	show(httpx.NewClient(httpx.WithClassifier(httpx.GitHubRateLimit), instant()).Get(server.URL))
	// Output: 200 on attempt 2: "ok", <nil>
}

func ExampleWithHostPolicies() {
	transport := httpx.NewTransport(mock(200), httpx.WithHostPolicies(func(string) []policy.Policy {
		return []policy.Policy{policy.NewPause(), policy.NewBreaker(), policy.NewBudget()}
	}))
	show((&http.Client{Transport: transport}).Get("https://example.test"))

	for host, policies := range transport.HostPolicies() {
		for _, p := range policies {
			switch p := p.(type) {
			case *policy.Breaker:
				fmt.Println(host, "breaker:", p.State())
			case *policy.Budget:
				fmt.Println(host, "tokens:", p.Tokens())
			}
		}
	}
	// Output:
	// 200 on attempt 1: "", <nil>
	// https://example.test breaker: closed
	// https://example.test tokens: 10
}
