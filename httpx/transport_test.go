package httpx_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestMain(m *testing.M) { tu.Main(m) }

const (
	ms  = time.Millisecond
	sec = time.Second
)

type script = []http.HandlerFunc

// instant makes the waits of a test on real sockets take no time.
func instant() httpx.Option { return httpx.WithRetry(retry.WithClock(clock.NewAuto())) }

func every(d time.Duration) httpx.Option {
	return httpx.WithRetry(retry.WithBackoff(backoff.Constant(d)), retry.WithRand(func() float64 { return 0 }))
}

func observe(events *[]retry.Event) httpx.Option {
	return httpx.WithRetry(retry.WithObserver(func(_ context.Context, e retry.Event) { *events = append(*events, e) }))
}

func client(next http.RoundTripper, opts ...httpx.Option) *http.Client {
	return &http.Client{Transport: httpx.NewTransport(next, opts...)}
}

// request returns a request with headers given as name, value, name, value.
func request(ctx context.Context, method, url string, body io.Reader, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

// An answer is a response, read to its end.
type answer struct {
	Status, Attempt int
	Body            string
}

func send(c *http.Client, req *http.Request) (answer, error) {
	resp, err := c.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, httpx.Attempt(resp.Request), string(body)}, err
}

func want(t tu.T, c *http.Client, req *http.Request, want answer) {
	t.Helper()
	got, err := send(c, req)
	tu.Is(t, err, nil)
	if got != want {
		t.Errorf("got status %d on attempt %d with %d bytes %.40q; want %d on %d with %d bytes %.40q",
			got.Status, got.Attempt, len(got.Body), got.Body, want.Status, want.Attempt, len(want.Body), want.Body)
	}
}

func get(t *testing.T, url string) *http.Request { return request(t.Context(), "GET", url, nil) }

// A body counts how often it is closed.
type body struct {
	io.Reader
	closes atomic.Int32
}

func (b *body) Close() error { b.closes.Add(1); return nil }

// mock returns a transport that answers every request with the status.
func mock(status int) ht.RoundTripFunc {
	return func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: status}, nil }
}

func TestNewClient(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.Unavailable, ht.Reply(429, "slow down", "Retry-After", "1"), ht.OK)
	c := httpx.NewClient(instant())
	defer c.CloseIdleConnections()
	want(t, c, get(t, s.URL), answer{200, 3, "ok"})
}

func TestStatuses(t *testing.T) {
	for attempts, statuses := range map[int][]int{
		4: {408, 429, 500, 502, 503, 504, 507, 520, 599},
		1: {200, 204, 304, 400, 401, 404, 409, 425, 501, 505, 506, 508, 510, 511, 600},
	} {
		for _, status := range statuses {
			want(t, client(mock(status), instant()), get(t, "http://a.test"), answer{status, attempts, ""})
		}
	}
}

func TestTheLastResponseComesBackWhole(t *testing.T) {
	refuseRetries := httpx.WithRetry(retry.WithPolicy(policy.Funcs{Before: refuseRetry}))
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, size := range []int{0, 20, 64 << 10, 1 << 20} {
			text := string(tu.Payload(size, 1))
			s := ht.Piped(t, p, ht.Reply(500, text))
			want(t, client(s.Transport), get(t, s.URL), answer{500, 4, text})
			want(t, client(s.Transport, refuseRetries), get(t, s.URL), answer{500, 1, text})
		}
		s := ht.Piped(t, p, ht.Drip(500, 30, sec))
		want(t, client(s.Transport, refuseRetries), get(t, s.URL), answer{500, 1, strings.Repeat("x", 30)})
	})
}

func TestCancellationTurnsAStatusIntoAnError(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Drip(503, 1000, sec))
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(sec, func() { cancel(tu.ErrBoom) })
		_, err := send(client(s.Transport, every(time.Hour)), request(ctx, "GET", s.URL, nil))
		tu.Is(t, err, context.Canceled, tu.ErrBoom)
		status, _ := errors.AsType[*httpx.StatusError](err)
		tu.Equal(t, "status", status.StatusCode, 503)
	})
}

func TestRequestCancelEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signal, req, start := make(chan struct{}), get(t, "http://a.test"), time.Now()
		req.Cancel = signal //nolint:staticcheck // Deprecated, but net/http honours it.
		time.AfterFunc(sec, func() { close(signal) })
		_, err := send(client(mock(503), every(time.Hour)), req)
		tu.Is(t, err, context.Canceled)
		tu.Equal(t, "elapsed", time.Since(start), sec)
	})
}

func TestClientTimeoutSpansAllAttempts(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Unavailable, ht.Hang)
		c := client(s.Transport)
		c.Timeout = 3 * sec
		_, err := send(c, get(t, s.URL))
		tu.Is(t, err, context.DeadlineExceeded)
		tu.Equal(t, "requests", s.Count(), 2)
	})
}

func TestTheBodyIsClosedOnEarlyExits(t *testing.T) {
	done, cancel := context.WithCancel(t.Context())
	cancel()
	shut := httpx.WithRetry(retry.WithPolicy(policy.Gate(func(context.Context) error { return tu.ErrBoom })))
	for want, ctx := range map[error]context.Context{
		context.Canceled:       done,
		tu.ErrBoom:             httpx.Override(t.Context(), shut),
		retry.ErrInvalidOption: httpx.Override(t.Context(), httpx.WithHedge(-1)),
	} {
		for _, getBody := range []func() (io.ReadCloser, error){nil, func() (io.ReadCloser, error) { panic("reopened") }} {
			b := &body{Reader: strings.NewReader("data")}
			req := request(ctx, "POST", "http://a.test", b)
			req.GetBody = getBody
			_, err := httpx.NewTransport(mock(200)).RoundTrip(req)
			tu.Is(t, err, want)
			tu.IsNot(t, err, httpx.ErrOutcomeUnknown)
			tu.Equal(t, "closes", b.closes.Load(), 1)
		}
	}
}

func TestBrokenRequestsAndTransports(t *testing.T) {
	_, err := httpx.NewTransport(mock(200)).RoundTrip(&http.Request{})
	tu.Equal(t, "no URL", err.Error(), "httpx: nil Request.URL")
	_, err = send(client(ht.RoundTripFunc(func(*http.Request) (*http.Response, error) { return nil, nil }), instant()), get(t, "http://a.test"))
	tu.Equal(t, "names the fault", strings.Contains(err.Error(), "neither a response nor an error"), true)
}

func TestCloseIdleConnections(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.OK)
		c := client(s.Transport)
		for range 2 {
			want(t, c, get(t, s.URL), answer{200, 1, "ok"})
			synctest.Wait()
			c.CloseIdleConnections()
		}
		tu.Equal(t, "connections", s.Conns(), 2)
	})
}

func TestUpgradeAndTrailers(t *testing.T) {
	limits := httpx.WithRetry(retry.WithAttemptTimeout(sec))
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Unavailable, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.CopyN(conn, conn, 4)
		})
		resp, err := client(s.Transport, limits).Do(request(t.Context(), "GET", s.URL, nil, "Connection", "Upgrade", "Upgrade", "echo"))
		tu.Is(t, err, nil)
		defer resp.Body.Close()
		time.Sleep(time.Hour)
		_, _ = io.WriteString(resp.Body.(io.Writer), "ping")
		echo, _ := io.ReadAll(resp.Body)
		tu.Equal(t, "echo", string(echo), "ping")
	})
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
			ht.Reply(200, "ok", "Trailer", "Sum", "ETag", `"1"`)(w, r)
			w.Header().Set("Sum", "42")
		})
		resp, err := client(s.Transport, limits).Get(s.URL)
		tu.Is(t, err, nil)
		defer resp.Body.Close()
		_, _ = io.ReadAll(resp.Body)
		tu.Equal(t, "trailer", resp.Trailer.Get("Sum"), "42")
	})
}

// A mapContext makes == panic.
type mapContext struct {
	context.Context
	values map[string]string
}

func TestAContextThatCannotBeCompared(t *testing.T) {
	want(t, client(mock(200)), request(mapContext{t.Context(), map[string]string{}}, "GET", "http://a.test", nil), answer{200, 1, ""})
}
