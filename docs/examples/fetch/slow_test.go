package main

import (
	"net/http"
	"os"
	"os/signal"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestFetchWaitsForASlowServer(t *testing.T) {
	_, stop := signal.NotifyContext(t.Context(), os.Interrupt) // starts the signal loop outside the bubbles
	defer stop()
	defer func(before http.RoundTripper) { http.DefaultTransport = before }(http.DefaultTransport)
	httpxtest.InBubbles(t, func(t *testing.T, p httpxtest.Protocol) {
		s, start := httpxtest.Piped(t, p, httpxtest.Late(12*time.Second, httpxtest.OK)), time.Now()
		http.DefaultTransport = s.Transport
		var body, progress strings.Builder
		testutil.Is(t, fetch(s.URL, &body, &progress, retry.Options()), nil)
		testutil.Equal(t, "body", body.String(), "ok")
		testutil.Equal(t, "elapsed", time.Since(start), 12*time.Second)
	})
}
