package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestFetch(t *testing.T) {
	opts := retry.Options(retry.WithClock(clock.NewAuto()), retry.WithRand(func() float64 { return 0.5 }))
	var body, progress strings.Builder
	testutil.Is(t, fetch("", &body, &progress, opts), nil)
	testutil.Equal(t, "body", body.String(), "Hello from a flaky server.\n")
	testutil.Equal(t, "progress", regexp.MustCompile(`GET \S+ `).ReplaceAllString(progress.String(), ""), `attempt 1: EOF; waiting 150ms
attempt 2: status 503 Service Unavailable; waiting 300ms
attempt 3: status 429 Too Many Requests; waiting 1.1s
attempt 4: status 200 OK
`)

	down := httpxtest.Loopback(t, httpxtest.HTTP1, httpxtest.Unavailable)
	testutil.Equal(t, "error", fetch(down.URL, &body, &progress, opts).Error(), "status 503 Service Unavailable on attempt 4")
}
