// Fetch gets a URL, and writes its body to standard output and each retry to
// standard error. It exits with 1 unless it gets a whole 2xx response. With no
// URL, it fetches from a flaky server of its own.
//
//	go run ./docs/examples/fetch [-retry attempts=5,base=100ms] [URL]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

func main() {
	var config retry.Config
	flag.Var(&config, "retry", "retry `settings`, such as attempts=5,base=100ms,elapsed=30s")
	flag.Parse()
	if flag.NArg() > 1 {
		fmt.Fprintln(os.Stderr, "usage: fetch [-retry settings] [URL]")
		os.Exit(2)
	}
	if err := fetch(flag.Arg(0), os.Stdout, os.Stderr, config.Option()); err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
}

func fetch(url string, body, progress io.Writer, opts retry.Option) error {
	if url == "" {
		server := httptest.NewServer(flaky())
		defer server.Close()
		url = server.URL
	}
	client := httpx.NewClient(httpx.WithRetry(opts, retry.WithObserver(func(_ context.Context, e retry.Event) {
		switch e.Stop {
		case retry.Retrying:
			fmt.Fprintf(progress, "attempt %d: %v; waiting %v\n", e.Attempt, e.Err, e.Delay.Round(time.Millisecond))
		case retry.Succeeded:
			fmt.Fprintf(progress, "attempt %d: status %d %s\n", e.Attempt, e.Status, http.StatusText(e.Status))
		}
	})))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(body, resp.Body); err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("status %s on attempt %d", resp.Status, httpx.Attempt(resp.Request))
	}
	return nil
}

// flaky hangs up, is unavailable, asks for a wait, and then answers.
func flaky() http.HandlerFunc {
	var requests atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			fmt.Fprintln(w, "Hello from a flaky server.")
		}
	}
}
