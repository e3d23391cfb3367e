package httpxtest_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

// In a test, use Piped or Loopback, which close the server for you.
func ExampleNewServer() {
	server := httpxtest.NewServer(httpxtest.HTTP2, httpxtest.Unavailable, httpxtest.Reply(201, "stored"))
	defer server.Close()

	client := &http.Client{Transport: httpx.NewTransport(server.Transport)}
	req, _ := http.NewRequest("PUT", server.URL+"/notes/1", strings.NewReader("hello"))
	resp, err := client.Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	for _, r := range server.Requests() {
		fmt.Println(r.Method, r.URI, string(r.Body))
	}
	// Output:
	// 201 Created
	// PUT /notes/1 hello
	// PUT /notes/1 hello
}

// The refused dial is retried, since nothing was sent. The lost reply is not.
func ExampleServer_Refuse() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Abort)
	defer server.Close()
	server.Refuse(1)

	client := &http.Client{Transport: httpx.NewTransport(server.Transport)}
	_, err := client.Post(server.URL, "text/plain", strings.NewReader("order"))
	fmt.Println(errors.Is(err, httpx.ErrOutcomeUnknown), server.Count())
	// Output: true 1
}

func ExampleCutAfter() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.CutAfter(5, httpxtest.Reply(200, "hello, world"), httpxtest.Abort))
	defer server.Close()

	resp, err := (&http.Client{Transport: server.Transport}).Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	fmt.Printf("%q, %v\n", text, err)
	// Output: "hello", unexpected EOF
}

func ExampleNewInjector() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.OK)
	defer server.Close()

	const seed = 1
	faulty := httpxtest.NewInjector(server.Transport, seed,
		httpxtest.Statuses(0.1, 503),
		httpxtest.LostReplies(0.05),
		httpxtest.RefusedDials(0.05),
	)
	client := &http.Client{Transport: httpx.NewTransport(faulty, httpx.WithRetry(retry.WithClock(clock.NewAuto())))}

	succeeded := 0
	for range 50 {
		if resp, err := client.Get(server.URL); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				succeeded++
			}
		}
	}
	fmt.Println(succeeded, "succeeded; faults:", faulty.Counts())
	// Output: 50 succeeded; faults: [12 6 4]
}
