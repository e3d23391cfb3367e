package httpxtest_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestMain(m *testing.M) { tu.Main(m) }

// A result is what a plain client made of one exchange.
type result struct {
	Status int
	Body   string
	Failed bool
	Took   time.Duration
}

// exchange sends a POST, and allows it a minute.
func exchange(next http.RoundTripper, url string) (r result, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	defer func(start time.Time) { r.Failed, r.Took = err != nil, time.Since(start) }(time.Now())
	req, _ := http.NewRequestWithContext(ctx, "POST", url, strings.NewReader("data"))
	resp, err := (&http.Client{Transport: next}).Do(req)
	if err != nil {
		return r, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return result{Status: resp.StatusCode, Body: string(body)}, err
}

func TestAClientWaitsAsItIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := httpxtest.Piped(t, httpxtest.HTTP1, httpxtest.Reply(429, "", "Retry-After", "30"), httpxtest.OK)
		client := &http.Client{Transport: httpx.NewTransport(server.Transport)}
		resp, err := client.Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if at := server.Requests()[1].At; at < 30*time.Second {
			t.Errorf("retried after %v", at)
		}
	})
}

func TestHandlers(t *testing.T) {
	hello := httpxtest.Reply(200, "hello")
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		want    result
	}{
		"OK":             {httpxtest.OK, result{200, "ok", false, 0}},
		"Unavailable":    {httpxtest.Unavailable, result{503, "down", false, 0}},
		"Early":          {httpxtest.Early(413, "no"), result{413, "no", false, 0}},
		"Abort":          {httpxtest.Abort, result{Failed: true}},
		"Reset":          {httpxtest.Reset, result{Failed: true}},
		"Raw":            {httpxtest.Raw("junk"), result{Failed: true}},
		"Hang":           {httpxtest.Hang, result{Failed: true, Took: time.Minute}},
		"Late":           {httpxtest.Late(time.Second, hello), result{200, "hello", false, time.Second}},
		"Drip":           {httpxtest.Drip(200, 3, time.Second), result{200, "xxx", false, 3 * time.Second}},
		"a cut body":     {httpxtest.CutAfter(2, hello, httpxtest.Abort), result{200, "he", true, 0}},
		"a stalled body": {httpxtest.CutAfter(2, hello, httpxtest.Hang), result{200, "he", true, time.Minute}},
		"a short body":   {httpxtest.CutAfter(5, hello, httpxtest.Abort), result{200, "hello", false, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			httpxtest.InBubbles(t, func(t *testing.T, p httpxtest.Protocol) {
				s := httpxtest.Piped(t, p, tt.handler)
				got, _ := exchange(s.Transport, s.URL)
				tu.Equal(t, "result", got, tt.want)
			})
		})
	}
}

// Piped is outside a bubble here, where it must not sleep.
func TestAScriptIsPlayedAndRecorded(t *testing.T) {
	httpxtest.EachProtocol(t, func(t *testing.T, p httpxtest.Protocol) {
		for _, start := range []func(httpxtest.T, httpxtest.Protocol, ...http.HandlerFunc) *httpxtest.Server{httpxtest.Piped, httpxtest.Loopback} {
			s := start(t, p, httpxtest.Unavailable, httpxtest.OK)
			s.Refuse(1)
			_, err := exchange(s.Transport, s.URL)
			tu.Is(t, err, syscall.ECONNREFUSED)
			for i, status := range []int{503, 200, 200} {
				got, _ := exchange(s.Transport, s.URL+"/a?b")
				r := s.Requests()[i]
				tu.Equal(t, "exchange", []any{got.Status, r.Method, r.URI, string(r.Body), r.Whole}, []any{status, "POST", "/a?b", "data", true})
			}
			tu.Equal(t, "requests and connections", []int{s.Count(), s.Conns()}, []int{3, 1})
			for text, reports := range map[string]int{"data": 0, "date": 3, "data!": 3} {
				spy := &spyT{T: t}
				s.CheckBodies(spy, []byte(text))
				tu.Equal(t, "reports for "+text, spy.errors, reports)
			}
		}
	})
}

func TestRecordsAreBounded(t *testing.T) {
	s, data := httpxtest.Piped(t, httpxtest.HTTP1, httpxtest.OK), make([]byte, 10_000)
	for range 10_001 {
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("PUT", "/", bytes.NewReader(data)))
	}
	held, whole, requests := 0, 0, s.Requests()
	for _, r := range requests {
		if held += len(r.Body); r.Whole {
			whole++
		}
	}
	tu.Equal(t, "count, records, bytes and whole bodies", []int{s.Count(), len(requests), held, whole}, []int{10_001, 10_000, 64 << 20, 64 << 20 / len(data)})
}

// A spyT counts errors, and panics with a fatal one.
type spyT struct {
	*testing.T
	errors int
}

func (t *spyT) Errorf(string, ...any)             { t.errors++ }
func (t *spyT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestBadInputNamesItsCause(t *testing.T) {
	for says, f := range map[string]func(){
		"at least one handler": func() { httpxtest.Piped(&spyT{T: t}, httpxtest.HTTP1) },
		"none may be nil":      func() { httpxtest.Loopback(&spyT{T: t}, httpxtest.HTTP1, nil) },
		`protocol "HTTP3"`:     func() { httpxtest.NewServer("HTTP3", httpxtest.OK) },
		`"ETag" has no value`:  func() { httpxtest.Reply(200, "", "ETag") }, //nolint:staticcheck // The odd count is what is tested.
		"status 42":            func() { httpxtest.Statuses(1, 42) },
		"after -1 bytes":       func() { httpxtest.CutAfter(-1, httpxtest.OK, httpxtest.Abort) },
		"after -2 bytes":       func() { httpxtest.CutBodies(1, -2) },
		"rate -1":              func() { httpxtest.NewInjector(nil, 1, httpxtest.LostReplies(-1)) },
		"rate NaN":             func() { httpxtest.NewInjector(nil, 1, httpxtest.LostReplies(math.NaN())) },
		"sum at most 1":        func() { httpxtest.NewInjector(nil, 1, httpxtest.LostReplies(0.6), httpxtest.RefusedDials(0.6)) },
	} {
		if got := fmt.Sprint(tu.Panic(f)); !strings.Contains(got, says) {
			t.Errorf("got %s, want a message with %q", got, says)
		}
	}
}
