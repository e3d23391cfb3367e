package chain

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/lab/outage"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// With this variable set to a URL, the test binary is a service that calls it.
// It prints its own URL, and ends when its input does.
const nextVariable = "CHAIN_NEXT"

func TestMain(m *testing.M) {
	next := os.Getenv(nextVariable)
	if next == "" {
		m.Run()
		return
	}
	fmt.Println(httptest.NewServer(ours.Service(httpx.NewTransport(nil), next)).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startService returns the URL of a new process that calls next.
func startService(t *testing.T, next string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), nextVariable+"="+next), os.Stderr
	_, _ = cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(url)
}

func TestRealProcesses(t *testing.T) {
	for name, tt := range map[string]struct {
		calls       outage.Scenario
		bottom      []http.HandlerFunc
		least, most float64
		succeeded   int
	}{
		"one call, 503":      {oneCall, []http.HandlerFunc{ht.Unavailable}, 4, 13, 0},
		"one call, two 503s": {oneCall, []http.HandlerFunc{ht.Unavailable, ht.Unavailable, ht.OK}, 3, 3, 1},
		"50 calls/s, 503":    {traffic, []http.HandlerFunc{ht.Unavailable}, 1, 1.2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() || tt.calls.Rate > 0 && !*full {
				t.Skip("it waits in real time")
			}
			t.Parallel()
			bottom := ht.Loopback(t, ht.HTTP1, tt.bottom...)
			url := bottom.URL
			for range services {
				url = startService(t, url)
			}
			played := outage.Play(tt.calls, 0, url, httpx.NewTransport(nil))
			r := Sum(played, bottom.Count())
			t.Logf("%d requests for %d calls: load %.3g; slowest call %.1f s", r.Requests, r.Calls, r.Load(), r.Slowest.Seconds())
			tu.Between(t, "requests at the bottom for each call", r.Load(), tt.least, tt.most)
			tu.Equal(t, "successes", r.Succeeded, tt.succeeded)
		})
	}
}
