package ratelimit_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/ratelimit"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

func ExamplePerHost() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.OK)
	defer server.Close()

	client := httpx.NewClient(ratelimit.PerHost(rate.Every(time.Hour), 2))
	client.Timeout = time.Minute // too soon for a third turn

	for range 3 {
		resp, err := client.Get(server.URL)
		if err != nil {
			fmt.Println("refused")
			continue
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 200 OK
	// 200 OK
	// refused
}

// An outage answers 503 without a socket, and notes when each host was asked.
type outage struct {
	start time.Time
	asked map[string][]time.Duration
}

func (o outage) RoundTrip(req *http.Request) (*http.Response, error) {
	o.asked[req.URL.Host] = append(o.asked[req.URL.Host], time.Since(o.start))
	return &http.Response{StatusCode: 503}, nil
}

func TestRetriesArePacedForEachHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := outage{time.Now(), map[string][]time.Duration{}}
		client := &http.Client{Transport: httpx.NewTransport(down,
			ratelimit.PerHost(1, 2), httpx.WithRetry(retry.WithBackoff(backoff.Constant(0))))}

		rig.Expect(t, 503, client, "GET", "http://a.test", "")
		rig.Expect(t, 503, client, "GET", "http://b.test", "")

		const s = time.Second
		rig.Equal(t, "attempts", map[string][]time.Duration{
			"a.test": {0, 0, 1 * s, 2 * s},
			"b.test": {2 * s, 2 * s, 3 * s, 4 * s},
		}, down.asked)
	})
}
