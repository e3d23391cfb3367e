package httpx_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// inOwnProcess runs f in a copy of the test binary, where it may change globals
// or overflow its stack and harm no other test.
func inOwnProcess(t *testing.T, f func()) {
	const marker = "HTTPX_TEST_CHILD"
	if os.Getenv(marker) != "" {
		debug.SetMaxStack(4 << 20)
		f()
		return
	}
	child := exec.CommandContext(within(t, time.Minute), os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	child.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	if out, err := child.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v\n%.700s", err, out)
	}
}

func TestOurTransportCanBeTheDefault(t *testing.T) {
	wrap := func(next http.RoundTripper) http.RoundTripper { return ht.RoundTripFunc(next.RoundTrip) }
	eachCase(t, map[string]func() *http.Client{
		"as it is": func() *http.Client {
			http.DefaultTransport = httpx.NewTransport(nil)
			return http.DefaultClient
		},
		"behind a wrapper": func() *http.Client {
			http.DefaultTransport = wrap(httpx.NewTransport(nil))
			return http.DefaultClient
		},
		"around the old default": func() *http.Client {
			http.DefaultTransport = httpx.NewTransport(http.DefaultTransport)
			return http.DefaultClient
		},
		"under another of ours": func() *http.Client {
			http.DefaultTransport = httpx.NewTransport(nil)
			return httpx.NewClient()
		},
	}, func(t *testing.T, install func() *http.Client) {
		inOwnProcess(t, func() {
			s, c := ht.Loopback(t, ht.HTTP1, ht.Unavailable, ht.OK), install()
			wantStatus(t, c, request(httpx.Override(t.Context(), every(ms)), "GET", s.URL, nil), 200)
			wantStatus(t, c, post(t.Context(), s.URL), 200)
			tu.Equal(t, "requests", s.Count(), 3)
			c.CloseIdleConnections()
		})
	})
}

func TestAZeroTransportWorksOrSaysWhatIsWrong(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.OK)
	eachCase(t, map[string]func(*testing.T, *httpx.Transport){
		"RoundTrip": func(t *testing.T, zero *httpx.Transport) {
			got, err := send(plainOver(zero), request(within(t, 10*sec), "GET", s.URL, nil))
			if got.Status != 200 && !strings.Contains(fmt.Sprint(err), "NewTransport") {
				t.Errorf("got status %d and error %v, want 200 or an error that names NewTransport", got.Status, err)
			}
		},
		"CloseIdleConnections": func(_ *testing.T, zero *httpx.Transport) { zero.CloseIdleConnections() },
		"HostPolicies": func(t *testing.T, zero *httpx.Transport) {
			for host := range zero.HostPolicies() {
				t.Errorf("it has policies for %s", host)
			}
		},
	}, func(t *testing.T, use func(*testing.T, *httpx.Transport)) {
		tu.Equal(t, "panic", fmt.Sprint(tu.Panic(func() { use(t, new(httpx.Transport)) })), "<nil>")
	})
}

func TestAHugeLengthIsNotAllocatedUnderAHugeLimit(t *testing.T) {
	unlimited := []httpx.Option{httpx.WithMaxHeldBody(math.MaxInt), httpx.WithMaxJSONSize(math.MaxInt64)}
	eachCase(t, map[string]int64{"the largest": math.MaxInt64, "a petabyte": 1 << 50, "256 MiB": 1 << 28}, func(t *testing.T, length int64) {
		eachCase(t, map[string]bool{"of a request": true, "of a reply": false}, func(t *testing.T, ofRequest bool) {
			inOwnProcess(t, func() {
				s := ht.Loopback(t, ht.HTTP1, ht.Reply(200, "{", "Content-Length", fmt.Sprint(length)))
				req := request(within(t, 10*sec), "PUT", s.URL, oneShotContent())
				if ofRequest {
					req.ContentLength = length
				}
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				_, err := httpx.JSON[user](client(s.Transport, append(unlimited, every(ms))...), req)
				runtime.ReadMemStats(&after)
				tu.IsNot(t, err, nil, context.DeadlineExceeded) // the body is shorter than it claims
				tu.Between(t, "bytes allocated", int64(after.TotalAlloc-before.TotalAlloc), 0, 32<<20)
			})
		})
	})
}
