package httpx_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func post(ctx context.Context, url string, headers ...string) *http.Request {
	return request(ctx, "POST", url, strings.NewReader("charge"), headers...)
}

// outerRuns returns how often a loop that retries every error runs op, and its error.
func outerRuns(op func(context.Context) error) (runs int, err error) {
	err = retry.Do(context.Background(), func(ctx context.Context) error { runs++; return op(ctx) },
		retry.WithClock(clock.NewAuto()), retry.WithMaxAttempts(2), retry.WithRetryIf(func(error) bool { return true }))
	return runs, err
}

func TestAPostWhoseReplyIsLost(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		faults := script{ht.Abort, ht.Reset, ht.CutAfter(2, ht.Reply(201, "created"), ht.Abort)}
		if p == ht.HTTP2 {
			faults = append(faults, tu.GoAway)
		}
		for _, fault := range faults {
			s := ht.Loopback(t, p, fault, ht.OK)
			_, err := outerRuns(func(ctx context.Context) error {
				_, err := send(client(s.Transport, instant()), post(ctx, s.URL))
				return err
			})
			tu.Is(t, err, httpx.ErrOutcomeUnknown)
			tu.Equal(t, "deliveries", s.Count(), 1)
		}
	})
}

func TestAPostIsNotResentWhateverTheStatusOrClassifier(t *testing.T) {
	eager := httpx.WithClassifier(func(httpx.Exchange) httpx.Verdict { return httpx.Verdict{Decision: httpx.Retry} })
	for _, status := range []int{200, 408, 429, 503, 504} {
		for _, method := range []string{"POST", "PATCH", "LOCK"} {
			c := client(mock(status), instant(), eager, httpx.WithRetry(retry.WithRetryIf(func(error) bool { return true })))
			want(t, c, request(t.Context(), method, "http://a.test", nil), answer{status, 1, ""})
		}
	}
}

func TestACancelledPost(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var events []retry.Event
		s := ht.Piped(t, p, ht.Hang)
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(sec, func() { cancel(tu.ErrBoom) })
		_, err := send(client(s.Transport, observe(&events)), post(ctx, s.URL))
		tu.Is(t, err, httpx.ErrOutcomeUnknown, context.Canceled, tu.ErrBoom)
		tu.Equal(t, "stop", events[0].Stop, retry.Canceled)
	})
}

func TestWhatIsSafeToResend(t *testing.T) {
	c := client(mock(503), instant(), httpx.WithHostPolicies(nil))
	for _, method := range []string{"GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PUT", "DELETE"} {
		want(t, c, request(t.Context(), method, "http://a.test", nil), answer{503, 4, ""})
	}
	for _, header := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		want(t, c, post(t.Context(), "http://a.test", header, "k"), answer{503, 4, ""})
		want(t, c, post(t.Context(), "http://a.test", header, ""), answer{503, 1, ""})
	}
}

// On a reused connection, net/http would itself resend a request with a blank key.
func TestABlankKeyIsNoKey(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.OK, ht.Abort, ht.OK)
	c := client(s.Transport, instant())
	want(t, c, get(t, s.URL), answer{200, 1, "ok"})
	_, err := send(c, post(t.Context(), s.URL, "Idempotency-Key", ""))
	tu.Is(t, err, httpx.ErrOutcomeUnknown)
	tu.Equal(t, "requests", s.Count(), 2)
}

func TestARefusedDialAfterALostReplyIsStillUnknown(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		var s *ht.Server
		s = ht.Loopback(t, p, ht.OK, func(w http.ResponseWriter, r *http.Request) { s.Refuse(100); ht.Reset(w, r) })
		c := client(s.Transport, instant())
		want(t, c, get(t, s.URL), answer{200, 1, "ok"})
		_, err := send(c, post(t.Context(), s.URL, "Idempotency-Key", "k"))
		tu.Is(t, err, httpx.ErrOutcomeUnknown, retry.ErrExhausted)
		tu.Equal(t, "says refused", strings.Contains(err.Error(), "refused"), true)
	})
}

func TestAPostThatWasNeverSent(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		for _, data := range []io.Reader{strings.NewReader("charge"), &body{Reader: strings.NewReader("charge")}} {
			s := ht.Loopback(t, p, ht.OK)
			s.Refuse(2)
			want(t, client(s.Transport, instant()), request(t.Context(), "POST", s.URL, data), answer{200, 3, "ok"})
			tu.Equal(t, "deliveries", s.Count(), 1)
			s.CheckBodies(t, []byte("charge"))
		}
		s := ht.Loopback(t, p, ht.OK)
		s.Refuse(100)
		runs, err := outerRuns(func(ctx context.Context) error {
			_, err := send(client(s.Transport, instant()), post(ctx, s.URL))
			return err
		})
		tu.IsNot(t, err, httpx.ErrOutcomeUnknown, nil)
		tu.Equal(t, "outer runs", runs, 2)
	})
}

func TestWhoMayRepeatAnUnknownOutcome(t *testing.T) {
	// A transport that reports no connections proves nothing, even by a dial error.
	silent := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
	})
	for name, tt := range map[string]struct {
		key  string
		opt  httpx.Option
		runs int
	}{
		"no key":           {"", instant(), 1},
		"a generated key":  {"", httpx.WithIdempotencyKeys(), 1},
		"the caller's key": {"k", httpx.WithIdempotencyKeys(), 2},
		"declared":         {"", httpx.WithIdempotent(), 2},
	} {
		runs, err := outerRuns(func(ctx context.Context) error {
			_, err := httpx.NewTransport(silent, instant(), tt.opt).RoundTrip(post(ctx, "http://a.test", "Idempotency-Key", tt.key))
			tu.Equal(t, "is a timeout", os.IsTimeout(err), true)
			return err
		})
		tu.Is(t, err, httpx.ErrOutcomeUnknown)
		tu.Equal(t, name, runs, tt.runs)
	}
}

func TestAKeyHeldByOurOwnLostAttemptIsWaitedFor(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Abort, ht.Reply(409, "in progress"), ht.OK)
		want(t, client(s.Transport, httpx.WithIdempotencyKeys()), post(t.Context(), s.URL), answer{200, 3, "ok"})
	})
}

func TestRedirectedWrites(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Reply(303, "", "Location", "/receipt"), ht.Reply(302, "", "Location", "/2"), ht.Abort)
		runs, err := outerRuns(func(ctx context.Context) error {
			_, err := send(client(s.Transport), post(ctx, s.URL))
			return err
		})
		tu.Is(t, err, httpx.ErrOutcomeUnknown, retry.ErrExhausted)
		tu.Equal(t, "outer runs", runs, 1)

		// The second hop is a new request, which can be proven unsent.
		s = ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
			s.Refuse(2)
			ht.Reply(307, "", "Location", "http://elsewhere.test")(w, r)
		}, ht.OK)
		want(t, client(s.Transport), post(t.Context(), s.URL), answer{200, 3, "ok"})
	})
}

func TestGeneratedKeys(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Unavailable, ht.Reply(307, "", "Location", "/a"), ht.Reply(308, "", "Location", "/b"), ht.Unavailable, ht.OK)
		c := client(s.Transport, httpx.WithIdempotencyKeys())
		first, lowerCase := post(t.Context(), s.URL), post(t.Context(), s.URL)
		lowerCase.Header["idempotency-key"] = []string{"mine"}
		for _, req := range []*http.Request{first, request(t.Context(), "PATCH", s.URL, nil), lowerCase, get(t, s.URL)} {
			_, err := send(c, req)
			tu.Is(t, err, nil)
		}
		var keys []string
		for _, r := range s.Requests() {
			keys = append(keys, strings.Join(r.Header["Idempotency-Key"], ","))
		}
		a, b := keys[0], keys[5]
		tu.Equal(t, "keys", keys, []string{a, a, a, a, a, b, "mine", ""})
		uuid := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
		tu.Equal(t, "two UUIDs", uuid.MatchString(a) && uuid.MatchString(b) && a != b, true)
		tu.Equal(t, "the caller's header", first.Header, http.Header{})
	})
}

func TestAnyRequestUnderAnyFaults(t *testing.T) {
	faults := map[string]http.HandlerFunc{
		"503": ht.Unavailable, "429": ht.Reply(429, "", "Retry-After", "1"), "early 503": ht.Early(503, "down"), "404": ht.Reply(404, ""),
		"abort": ht.Abort, "reset": ht.Reset, "slow": ht.Late(15*sec, ht.OK), "endless 503": ht.Drip(503, 100, sec), "ok": ht.OK,
	}
	rapid.Check(t, func(t *rapid.T) {
		protocol := rapid.SampledFrom([]ht.Protocol{ht.HTTP1, ht.HTTP2}).Draw(t, "protocol")
		method := rapid.SampledFrom([]string{"POST", "PUT", "PATCH", "DELETE", "GET"}).Draw(t, "method")
		key := rapid.SampledFrom([]string{"none", "blank", "own", "generated"}).Draw(t, "key")
		data := tu.Payload(rapid.SampledFrom([]int{0, 1, 5000, 64 << 10, 64<<10 + 1, 200 << 10}).Draw(t, "size"), 1)
		oneShot, sized := rapid.Bool().Draw(t, "one-shot"), rapid.Bool().Draw(t, "sized")
		hedge := tu.Optional(rapid.Just(sec)).Draw(t, "hedge")
		refusals := tu.Optional(rapid.IntRange(1, 5)).Draw(t, "refusals")
		names := rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(faults))), 1, 5).Draw(t, "faults")

		rapid.SyncTest(t, func(t *rapid.T) {
			var handlers script
			for _, name := range names {
				handlers = append(handlers, faults[name])
			}
			s := ht.Piped(t, protocol, handlers...)
			s.Refuse(refusals)
			var mu sync.Mutex
			var sent, received []*body
			track := func(all *[]*body, r io.Reader) *body {
				mu.Lock()
				defer mu.Unlock()
				*all = append(*all, &body{Reader: r})
				return (*all)[len(*all)-1]
			}
			next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := s.Transport.RoundTrip(req)
				if err == nil && resp.Body != http.NoBody {
					resp.Body = bothClosers{track(&received, resp.Body), resp.Body}
				}
				return resp, err
			})

			req := request(context.Background(), method, s.URL, track(&sent, bytes.NewReader(data)))
			if !oneShot {
				req.GetBody = func() (io.ReadCloser, error) { return track(&sent, bytes.NewReader(data)), nil }
			}
			if sized {
				req.ContentLength = int64(len(data))
			}
			opts := []httpx.Option{httpx.WithHedge(hedge)}
			if key == "generated" {
				opts = append(opts, httpx.WithIdempotencyKeys())
			} else if key != "none" {
				req.Header.Set("Idempotency-Key", map[string]string{"own": "k"}[key])
			}
			got, err := send(client(next, opts...), req)
			time.Sleep(time.Minute) // net/http may close a body later

			s.CheckBodies(t, data)
			write := method == "POST" || method == "PATCH"
			if write && (key == "none" || key == "blank") {
				tu.Between(t, "deliveries", s.Count(), 0, 1)
			}
			if err != nil {
				tu.Equal(t, "outcome unknown", errors.Is(err, httpx.ErrOutcomeUnknown), write && s.Count() > 0)
			} else if got.Status == 200 && !slices.ContainsFunc(s.Requests(), func(r ht.Request) bool { return r.Whole }) {
				t.Errorf("a 200, but no whole body arrived")
			}
			mu.Lock()
			defer mu.Unlock()
			for _, b := range slices.Concat(sent, received) {
				tu.Equal(t, "closes", b.closes.Load(), 1)
			}
		})
	})
}

type bothClosers struct {
	*body
	inner io.Closer
}

func (b bothClosers) Close() error { return errors.Join(b.body.Close(), b.inner.Close()) }
