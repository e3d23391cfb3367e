package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/proxy"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleNew() {
	upstream := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.OK, httpxtest.Unavailable)
	defer upstream.Close()

	target, _ := url.Parse(upstream.URL)
	handler := proxy.New(target)

	for _, method := range []string{"GET", "POST"} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(method, "/orders", nil))
		fmt.Println(method, reply.Code)
	}
	fmt.Println(upstream.Count(), "requests upstream")
	// Output:
	// GET 200
	// POST 503
	// 3 requests upstream
}

// inFrontOf starts a proxy to upstream. The test's end closes both.
func inFrontOf(t *testing.T, upstream *httpxtest.Server, opts ...httpx.Option) (*http.Client, string) {
	t.Cleanup(upstream.Close)
	front := httptest.NewServer(proxy.New(&url.URL{Scheme: "http", Host: strings.TrimPrefix(upstream.URL, "http://")}, opts...))
	t.Cleanup(front.Close)
	client := front.Client()
	client.Timeout = time.Minute
	return client, front.URL
}

func TestBodyIsResentWholeOrNotAtAll(t *testing.T) {
	for _, tt := range []struct{ size, status, sent int }{
		{size: 64 << 10, status: 200, sent: 2},
		{size: 128 << 10, status: 503, sent: 1},
	} {
		upstream, body := rig.NewServer(503, 200), strings.Repeat("x", tt.size)
		client, front := inFrontOf(t, upstream.Server, rig.Instant())

		rig.Expect(t, tt.status, client, "PUT", front, body)

		var intact []bool
		for _, r := range upstream.Requests() {
			intact = append(intact, string(r.Body) == body)
		}
		rig.Equal(t, "intact bodies", slices.Repeat([]bool{true}, tt.sent), intact)
	}
}

func TestStatusWhenThereIsNoReply(t *testing.T) {
	for _, tt := range []struct {
		status   int
		upstream http.HandlerFunc
		option   retry.Option
	}{
		{502, httpxtest.Abort, retry.Option{}},
		{503, httpxtest.Abort, retry.WithPolicy(policy.NewBreaker(policy.WithFailures(1), policy.WithCooldown(time.Hour)))},
		{504, httpxtest.Hang, retry.WithMaxElapsed(20 * time.Millisecond)},
	} {
		opts := []httpx.Option{httpx.WithRetry(tt.option)}
		if tt.status != 504 { // a timeout on a socket needs real time
			opts = append(opts, rig.Instant())
		}
		client, front := inFrontOf(t, httpxtest.NewServer(httpxtest.HTTP1, tt.upstream), opts...)
		rig.Expect(t, tt.status, client, "GET", front, "")
	}
}

func TestEventsPassBeforeTheStreamEnds(t *testing.T) {
	client, front := inFrontOf(t, httpxtest.NewServer(httpxtest.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))

	resp, err := client.Get(front)
	rig.Must(t, err)
	defer resp.Body.Close()
	line, err := bufio.NewReader(resp.Body).ReadString('\n')

	rig.Must(t, err)
	rig.Equal(t, "event", "data: 1\n", line)
}
