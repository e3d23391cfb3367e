package servers

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// Each body takes longer than every limit, and is silent for longer too.
func TestHTTPBinSlowBodiesAreNotCut(t *testing.T) {
	const limit = 150 * time.Millisecond
	s := startHTTPBin(t)
	for _, tt := range []struct{ name, path, unit string }{
		{"drip", "/drip?numbytes=2&duration=500ms&delay=0", "*"},
		{"event stream", "/sse?count=2&duration=500ms&delay=0", "event: ping"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			c := newClient(t, &http.Transport{}, persistent, httpx.WithStallTimeout(limit),
				httpx.WithHedge(limit), httpx.WithRetry(retry.WithAttemptTimeout(limit)))
			body := c.mustFetch(t, get.request(t, s.URL+tt.path, nil))
			check(t, "count of "+tt.unit, 2, strings.Count(string(body), tt.unit))
		})
	}
}

func TestHTTPBinDrippingError(t *testing.T) {
	s := startHTTPBin(t)
	c := newClient(t, &http.Transport{})
	body := c.mustFetch(t, get.request(t, s.URL+"/drip?code=503&numbytes=10&duration=300ms&delay=0", nil))
	check(t, "attempts", []int{503, 503, 503, 503}, c.statuses())
	check(t, "last body", "**********", string(body))
}

// The budget has one token and no refill, so the second response is read ahead
// during a wait that no attempt follows.
func TestHTTPBinDrippingErrorSurvivesARefusedRetry(t *testing.T) {
	s := startHTTPBin(t)
	budget := policy.NewBudget(policy.WithTokens(1), policy.WithTokensPerSecond(0), policy.WithTokenWait(0))
	c := newClient(t, &http.Transport{}, httpx.WithRetry(retry.WithPolicy(budget)))
	body := c.mustFetch(t, get.request(t, s.URL+"/drip?code=503&numbytes=10&duration=300ms&delay=0", nil))
	check(t, "attempts", []int{503, 503}, c.statuses())
	check(t, "last body", "**********", string(body))
}

// go-httpbin's ETag has no quotes, so its own If-Range check fails, and it
// answers each resume with the whole resource.
func TestHTTPBinRangeResumes(t *testing.T) {
	s := startHTTPBin(t)
	c := poisoned(t, s, limitData(downstream, 30_000), 1)
	body := c.mustFetch(t, get.request(t, s.URL+"/range/104000", nil))
	check(t, "body", digest(bytes.Repeat([]byte("abcdefghijklmnopqrstuvwxyz"), 4000)), digest(body))
	check(t, "attempts", []int{200, 200}, c.statuses())
}

func TestHTTPBinCutBodyWithNoValidator(t *testing.T) {
	s := startHTTPBin(t)
	for endpoint, want := range map[string]struct {
		ending   ending
		attempts []int
	}{
		"bytes":        {fine, []int{200, 200}}, // it has a length, so it is fetched again
		"stream-bytes": {cutShort, []int{200}},
	} {
		t.Run(endpoint, func(t *testing.T) {
			url := s.URL + "/" + endpoint + "/50000?seed=1"
			whole := newClient(t, &http.Transport{}).mustFetch(t, get.request(t, url, nil))
			c := poisoned(t, s, limitData(downstream, 30_000), 1)
			_, body, err := c.fetch(get.request(t, url, nil))
			check(t, "error", want.ending, endingOf(err))
			check(t, "bytes before the error", digest(whole[:len(body)]), digest(body))
			check(t, "attempts", want.attempts, c.statuses())
		})
	}
}

func TestHTTPBinTrailersAfterARetry(t *testing.T) {
	s := startHTTPBin(t)
	c := poisoned(t, s, resetPeer(downstream), 1)
	resp := c.open(t, get.request(t, s.URL+"/trailers?Checksum=abc", nil))
	_, err := io.Copy(io.Discard, resp.Body)
	must(t, err)
	check(t, "trailers", http.Header{"Checksum": {"abc"}}, resp.Trailer)
}

func TestHTTPBinWebSocketAfterARetry(t *testing.T) {
	s := startHTTPBin(t)
	c := poisoned(t, s, resetPeer(downstream), 1, persistent)
	req := get.request(t, s.URL+"/websocket/echo", nil)
	req.Header = http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}
	resp := c.open(t, req)
	conn, ok := resp.Body.(io.ReadWriter)
	if !ok {
		t.Fatalf("status %d with a %T, want a connection", resp.StatusCode, resp.Body)
	}

	// One text frame, under a mask of zeros; the server's has no mask.
	_, err := io.WriteString(conn, "\x81\x82\x00\x00\x00\x00hi")
	must(t, err)
	frame := make([]byte, 4)
	_, err = io.ReadFull(conn, frame)
	must(t, err)
	check(t, "echo", "\x81\x02hi", string(frame))
}
