package otelretry_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/trace"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/otelretry"
)

func (s *sdk) client(next http.RoundTripper, opts ...httpx.Option) *http.Client {
	return &http.Client{Transport: httpx.NewTransport(next, httpx.WithRetry(everySecond), otelretry.HTTP(s.opts...), httpx.Options(opts...))}
}

func send(t *testing.T, client *http.Client, method, url string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	testutil.Is(t, err, nil)
	if resp, err := client.Do(req); err == nil {
		resp.Body.Close()
	}
	testutil.Equal(t, "headers of the caller's request", len(req.Header), 0)
}

func TestAttemptsAreClientSpans(t *testing.T) {
	httpxtest.InBubbles(t, func(t *testing.T, p httpxtest.Protocol) {
		s, server := newSDK(), httpxtest.Piped(t, p, httpxtest.Unavailable, httpxtest.Late(time.Second, httpxtest.OK))
		send(t, s.client(server.Transport), "GET", "http://user:secret@shop.test/a%2Fb?token=secret#secret")

		version := map[httpxtest.Protocol]string{httpxtest.HTTP1: "1.1", httpxtest.HTTP2: "2"}[p]
		rest := ",network.protocol.version=" + version + ",server.address=shop.test,server.port=80"
		testutil.Equal(t, "spans", s.tree(t), []string{
			"retry GET | internal 2s Unset | retry.attempts=2,retry.host=shop.test,retry.stop=succeeded | retry.wait retry.delay=1",
			"  GET | client 0s Error | error.type=503,http.request.method=GET,http.response.status_code=503" + rest + ",url.full=http://shop.test/a%2Fb",
			"  GET | client 1s Unset | http.request.method=GET,http.request.resend_count=1,http.response.status_code=200" + rest + ",url.full=http://shop.test/a%2Fb",
		})
		testutil.Equal(t, "metrics", s.metrics(t), []string{
			"http.client.request.duration{error.type=503,http.request.method=GET,http.response.status_code=503" + rest + "} 1 in 0 s",
			"http.client.request.duration{http.request.method=GET,http.response.status_code=200" + rest + "} 1 in 1 s",
			"retry.call.duration{retry.host=shop.test,retry.stop=succeeded} 1 in 2 s",
			"retry.delay{retry.host=shop.test} 1 in 1 s",
			"retry.retries{retry.host=shop.test} 1 {retry}",
		})
		for i, r := range server.Requests() {
			id := s.spans.Started()[i+1].SpanContext()
			testutil.Equal(t, "traceparent", r.Header["Traceparent"], []string{"00-" + id.TraceID().String() + "-" + id.SpanID().String() + "-01"})
		}
	})
}

func TestInnerRequestCarriesItsAttemptsSpan(t *testing.T) {
	for _, generic := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newSDK()
			var carried, want []string
			inner := httpxtest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				carried = append(carried, trace.SpanContextFromContext(req.Context()).SpanID().String())
				return &http.Response{StatusCode: 503}, nil
			})
			client := s.client(inner)
			if generic {
				client.Transport = httpx.NewTransport(inner, httpx.WithRetry(otelretry.Loop(s.opts...)))
			}
			send(t, client, "GET", "http://shop.test")
			for _, span := range s.spans.Started()[1:] {
				want = append(want, span.SpanContext().SpanID().String())
			}
			testutil.Equal(t, "attempts", len(want), 4)
			testutil.Equal(t, "spans", carried, want)
		})
	}
}

func TestWhatSpansSay(t *testing.T) {
	for name, tt := range map[string]struct {
		method, url string
		script      []http.HandlerFunc
		opt         httpx.Option
		span        int
		want        []string
	}{
		"a redirect counts as a resend": {"GET", "http://shop.test:81", []http.HandlerFunc{httpxtest.Unavailable, httpxtest.Reply(302, "", "Location", "/b"), httpxtest.OK},
			httpx.Options(), 4, []string{"resend_count=2", "server.port=81", "url.full=http://shop.test:81/b"}},
		"an unknown method": {"PURGE", "http://shop.test", []http.HandlerFunc{httpxtest.OK},
			httpx.Options(), 1, []string{"  HTTP |", "http.request.method=_OTHER,http.request.method_original=PURGE"}},
		"a definite no": {"GET", "http://shop.test", []http.HandlerFunc{httpxtest.Reply(404, "")},
			httpx.Options(), 0, []string{"Error | error.type=404", "retry.stop=not_retried"}},
		"a write that is not resent": {"POST", "http://shop.test", []http.HandlerFunc{httpxtest.Abort},
			httpx.Options(), 0, []string{"retry POST |", "Error", "retry.why=unsafe"}},
		"a timeout": {"GET", "http://shop.test", []http.HandlerFunc{httpxtest.Hang, httpxtest.OK},
			httpx.WithRetry(retry.WithAttemptTimeout(time.Second)), 1, []string{"1s Error | error.type=timeout"}},
		"a hedge that loses": {"GET", "http://shop.test", []http.HandlerFunc{httpxtest.Hang, httpxtest.OK},
			httpx.WithHedge(time.Second), 1, []string{"1s Unset | http.request.method=GET,server"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSDK()
			send(t, s.client(httpxtest.Piped(t, httpxtest.HTTP1, tt.script...).Transport, tt.opt), tt.method, tt.url)
			for _, want := range tt.want {
				if got := s.tree(t)[tt.span]; !strings.Contains(got, want) {
					t.Errorf("%s: span %q lacks %q", name, got, want)
				}
			}
		})
	}
}

// idler answers every request, and counts the calls of CloseIdleConnections.
type idler struct{ closed int }

func (*idler) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: 200, Proto: "HTTP/1.1", Body: http.NoBody}, nil
}
func (i *idler) CloseIdleConnections() { i.closed++ }

func TestCloseIdleConnectionsPassesThrough(t *testing.T) {
	var inner idler
	newSDK().client(&inner).CloseIdleConnections()
	testutil.Equal(t, "calls", inner.closed, 1)
}

func TestHostThatIsNotUTF8(t *testing.T) {
	s := newSDK()
	send(t, s.client(&idler{}), "GET", "https://%ff.test")
	for _, line := range append(s.tree(t), s.metrics(t)...) {
		testutil.Equal(t, line, utf8.ValidString(line) && strings.Contains(line, "\uFFFD.test"), true)
	}
	testutil.Equal(t, "the default port", strings.Contains(s.tree(t)[1], "server.port=443"), true)
}

func TestSpansQuoteNoSecretFromAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quoting := httpxtest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			return nil, &url.Error{Op: "Get", URL: req.URL.String(), Err: testutil.ErrBoom}
		})
		garbled := httpxtest.Piped(t, httpxtest.HTTP1, httpxtest.Raw("HTTP/1.1 200 OK\r\nSet-Cookie SECRET\r\n\r\n"))
		for _, inner := range []http.RoundTripper{quoting, garbled.Transport} {
			s := newSDK()
			send(t, s.client(inner), "GET", "http://shop.test/?token=SECRET")
			for _, span := range s.spans.Ended() {
				if says := span.Status().Description; says == "" || strings.Contains(says, "SECRET") {
					t.Errorf("span %q says %q", span.Name(), says)
				}
			}
		}
	})
}
