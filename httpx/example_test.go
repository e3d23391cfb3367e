package httpx_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleNewClient() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK)
	defer server.Close()

	client := httpx.NewClient()
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}

func ExampleNewTransport() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK)
	defer server.Close()

	client := &http.Client{Transport: httpx.NewTransport(nil,
		httpx.WithRetry(retry.WithMaxElapsed(time.Minute)),
	)}
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func ExampleWithStallTimeout() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Hang, httpxtest.OK)
	defer server.Close()

	resp, err := httpx.NewClient(httpx.WithStallTimeout(200 * time.Millisecond)).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func ExampleErrOutcomeUnknown() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Abort)
	defer server.Close()

	_, err := httpx.NewClient().Post(server.URL, "text/plain", strings.NewReader("one widget"))
	if errors.Is(err, httpx.ErrOutcomeUnknown) {
		fmt.Println("check before you order again")
	}
	// Output: check before you order again
}

func ExampleWithIdempotencyKeys() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Abort, httpxtest.OK)
	defer server.Close()

	client := httpx.NewClient(httpx.WithIdempotencyKeys())
	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("one widget"))
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}

func ExampleOverride() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable)
	defer server.Close()
	client, ctx := httpx.NewClient(), context.Background()

	once := httpx.WithRetry(retry.WithMaxAttempts(1))
	probe, _ := http.NewRequestWithContext(httpx.Override(ctx, once), "GET", server.URL, nil)
	resp, err := client.Do(probe)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 503 Service Unavailable on attempt 1
}

func ExampleSetFileBody() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK)
	defer server.Close()
	file, err := os.CreateTemp("", "report")
	if err != nil {
		log.Panic(err)
	}
	defer os.Remove(file.Name())
	if _, err := file.WriteAt([]byte("the year's figures"), 0); err != nil {
		log.Panic(err)
	}

	req, _ := http.NewRequest("PUT", server.URL, nil)
	if err := httpx.SetFileBody(req, file); err != nil {
		log.Panic(err)
	}
	defer file.Close()
	resp, err := httpx.NewClient().Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}

func ExampleJSON() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.Reply(200, `{"name": "widget"}`), httpxtest.Reply(404, "no such item"))
	defer server.Close()
	client := httpx.NewClient()
	type Item struct{ Name string }

	for range 2 {
		req, _ := http.NewRequest("GET", server.URL, nil)
		item, err := httpx.JSON[Item](client, req)
		if status, ok := errors.AsType[*httpx.StatusError](err); ok {
			fmt.Printf("%d: %s\n", status.StatusCode, status.Body)
		}
		if err == nil {
			fmt.Println(item.Name)
		}
	}
	// Output:
	// widget
	// 404: no such item
}

// This server hangs up after every five bytes.
func Example_resumedDownload() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.CutAfter(5, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("the whole of the file"))
	}, httpxtest.Abort))
	defer server.Close()

	resp, err := httpx.NewClient(httpx.WithRetry(retry.WithClock(clock.NewAuto()))).Get(server.URL) // the clock skips the waits
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	fmt.Printf("%q %v\n", text, err)
	// Output: "the whole of the file" <nil>
}

func ExampleWithHedge() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Hang, httpxtest.OK)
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

func ExampleWithHostPolicies() {
	server := httpxtest.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{Status: "200 OK", StatusCode: 200}, nil
	})
	transport := httpx.NewTransport(server, httpx.WithHostPolicies(func(string) []policy.Policy {
		return []policy.Policy{policy.NewPause(), policy.NewBreaker(), policy.NewBudget()}
	}))
	resp, err := (&http.Client{Transport: transport}).Get("https://example.test")
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))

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
	// 200 OK on attempt 1
	// https://example.test breaker: closed
	// https://example.test tokens: 10
}

func ExampleSetSectionBody() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK)
	defer server.Close()
	archive := strings.NewReader("part one, part two")

	req, _ := http.NewRequest("PUT", server.URL, nil)
	httpx.SetSectionBody(req, io.NewSectionReader(archive, 10, 8))
	resp, err := httpx.NewClient().Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	for _, r := range server.Requests() {
		fmt.Printf("%s\n", r.Body)
	}
	// Output:
	// part two
	// part two
}

// A stream of 100 KiB can be resent only if the transport may hold all of it.
func ExampleWithMaxHeldBody() {
	for _, limit := range []int{64 << 10, 1 << 20} {
		server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK)
		defer server.Close()
		stream := io.NopCloser(strings.NewReader(strings.Repeat("x", 100<<10)))

		req, _ := http.NewRequest("PUT", server.URL, stream)
		resp, err := httpx.NewClient(httpx.WithMaxHeldBody(limit)).Do(req)
		if err != nil {
			log.Panic(err)
		}
		resp.Body.Close()
		fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	}
	// Output:
	// 503 Service Unavailable on attempt 1
	// 200 OK on attempt 2
}

// The first request gets no answer, so after 10 s a copy joins it.
func Example_silentRead() {
	fake := clock.NewFake()
	server := httpxtest.NewServer(httpxtest.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		fake.Advance(10 * time.Second)
		httpxtest.Hang(w, r)
	}, httpxtest.OK)
	defer server.Close()

	resp, err := httpx.NewClient(httpx.WithRetry(retry.WithClock(fake))).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 200 OK on attempt 2
}
