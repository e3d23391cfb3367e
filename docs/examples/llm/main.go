// LLM is a client for an API in which each POST starts a generation that costs
// money. It resends a request that the API turned away, waits for a slow reply,
// gives up on a stream that goes quiet, and never pays for one prompt twice.
//
//	go run ./docs/examples/llm
//
// The API is a mock on loopback. Its time runs 50 times faster than real time.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/retrykit/retrykit/httpx"
)

const statusOverloaded = 529

func main() {
	api := &provider{second: time.Second / 50}
	server := httptest.NewServer(api)
	defer server.Close()
	for _, line := range demonstrate(api, nil, server.URL) {
		fmt.Println(line)
	}
}

// newClient returns a client whose streams may be quiet for as long as idle.
func newClient(next http.RoundTripper, idle time.Duration) *http.Client {
	return &http.Client{Transport: httpx.NewTransport(next,
		httpx.WithResendOn(http.StatusTooManyRequests, statusOverloaded), // no generation has begun
		httpx.WithClassifier(httpx.RateLimitHeaders),
		httpx.WithIdleTimeout(idle), // between the bytes of a body; a reply may take any time to begin
	)}
}

// complete returns the reply to a prompt.
func complete(ctx context.Context, client *http.Client, url, prompt string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/complete", strings.NewReader(prompt))
	if err != nil {
		return "", err
	}
	reply, err := httpx.JSON[struct{ Text string }](client, req)
	return reply.Text, err
}

// stream is complete for a reply that comes as events. With an error, it returns what had arrived.
func stream(ctx context.Context, client *http.Client, url, prompt string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/stream", strings.NewReader(prompt))
	if err != nil {
		return "", err
	}
	resp, err := httpx.Do(client, req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var text strings.Builder
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			text.WriteString(data)
		}
	}
	return text.String(), lines.Err()
}

// demonstrate sends a prompt for each of the API's faults, and says what came of it.
func demonstrate(api *provider, next http.RoundTripper, url string) (report []string) {
	client := newClient(next, 30*api.second)
	for _, call := range []struct {
		ask    func(context.Context, *http.Client, string, string) (string, error)
		prompt string
	}{{complete, busy}, {complete, slow}, {complete, lost}, {stream, busy}, {stream, quiet}} {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
		text, err := call.ask(ctx, client, url, call.prompt)
		cancel()
		outcome := "done"
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			outcome = "timed out"
		case errors.Is(err, httpx.ErrOutcomeUnknown):
			outcome = "outcome unknown"
		case err != nil:
			outcome = err.Error()
		}
		requests, generations := api.requests.Swap(0), api.generations.Swap(0)
		report = append(report, fmt.Sprintf("%s: %q, %s; %d request(s), %d generation(s)", call.prompt, text, outcome, requests, generations))
	}
	return report
}
