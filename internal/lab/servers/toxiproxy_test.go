package servers

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// impatient ends an attempt on a connection that has gone silent.
var impatient = httpx.WithStallTimeout(250 * time.Millisecond)

// poisoned returns a client whose first connections to s have a toxic.
func poisoned(t *testing.T, s *httptest.Server, tox toxic, connections int64, opts ...httpx.Option) *client {
	t.Helper()
	return newClient(t, poison(t, &http.Transport{}, s.Listener.Addr().String(), tox, connections), opts...)
}

// One connection is bad. Whatever is safe to resend arrives whole on another;
// an unkeyed POST ends with an unknown outcome.
func TestToxicConnection(t *testing.T) {
	payload := noise(1, 40<<10)
	tests := []struct {
		name    string
		toxic   toxic
		arrives bool // the request gets through the bad connection
		silent  bool // only a timeout ends it
	}{
		{name: "request reset", toxic: resetPeer(upstream)},
		{name: "request cut in its headers", toxic: limitData(upstream, 20)},
		{name: "request cut in its body", toxic: limitData(upstream, 10<<10)},
		{name: "request lost", toxic: blackHole(upstream), silent: true},
		{name: "response reset", toxic: resetPeer(downstream), arrives: true},
		{name: "response cut in its status line", toxic: limitData(downstream, 10), arrives: true},
		{name: "response cut in its headers", toxic: limitData(downstream, 40), arrives: true},
		{name: "response lost", toxic: blackHole(downstream), arrives: true, silent: true},
	}
	for _, tt := range tests {
		for _, k := range []kind{put, oneShotPut, keyedPost, post, oneShotPost} {
			t.Run(tt.name+"/"+k.String(), func(t *testing.T) {
				t.Parallel()
				b := newBackend(t)
				opts, uploads := []httpx.Option{persistent}, 0
				if tt.silent {
					opts = append(opts, impatient)
				}
				if tt.arrives {
					uploads++
				}
				c := poisoned(t, b.Server, tt.toxic, 1, opts...)
				got := makeCall(t, c, k, b.URL, "/", payload)

				if k.safe() {
					uploads++
					check(t, "error", fine, endingOf(got.err))
					check(t, "reply", got.upload, got.reply)
					check(t, "first attempt", noResponse, c.statuses()[0])
				} else {
					check(t, "error", outcomeUnknown, endingOf(got.err))
					check(t, "attempts", []int{noResponse}, c.statuses())
				}
				if tt.silent { // on a busy machine the timeout can end any attempt at any point
					uploads = len(b.received("/"))
				}
				check(t, "uploads", slices.Repeat([]string{got.upload}, uploads), append([]string{}, b.received("/")...))
			})
		}
	}
}

func TestToxicCutsAnUploadTooLargeToHold(t *testing.T) {
	b := newBackend(t)
	c := poisoned(t, b.Server, limitData(upstream, 200<<10), 1)
	if got := makeCall(t, c, oneShotPut, b.URL, "/", noise(1, 1<<20)); got.err == nil {
		t.Errorf("got status %d and %q, want an error", got.status, got.reply)
	}
	check(t, "attempts", []int{noResponse}, c.statuses())
	check(t, "uploads", nil, b.received("/"))
}

func TestToxicThatNeverHeals(t *testing.T) {
	b := newBackend(t)
	c := poisoned(t, b.Server, resetPeer(downstream), everyConnection)
	_, _, err := c.fetch(get.request(t, b.URL, nil))
	check(t, "error", exhausted, endingOf(err))
	check(t, "deliveries", 4, len(b.received("/")))
}

// A caller's own retry loop must not undo the transport's caution.
func TestToxicInsideAnOuterLoop(t *testing.T) {
	b := newBackend(t)
	c := poisoned(t, b.Server, resetPeer(downstream), 1)
	err := retry.Do(t.Context(), func(context.Context) error {
		return makeCall(t, c, post, b.URL, "/", []byte("order")).err
	}, retry.WithRetryIf(func(error) bool { return true }))
	check(t, "error", outcomeUnknown, endingOf(err))
	check(t, "deliveries", 1, len(b.received("/")))
}

func TestToxicSilenceIsEnded(t *testing.T) {
	const limit = 100 * time.Millisecond
	for name, opt := range map[string]httpx.Option{
		"by the stall timeout":   httpx.WithStallTimeout(limit),
		"by the attempt timeout": httpx.WithRetry(retry.WithAttemptTimeout(limit)),
		"by a hedge":             httpx.WithHedge(limit),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBackend(t)
			c := poisoned(t, b.Server, blackHole(downstream), 1, persistent, httpx.WithStallTimeout(0), opt)
			check(t, "reply", digest(nil), string(c.mustFetch(t, get.request(t, b.URL, nil))))
			check(t, "an attempt was given up", true, slices.Contains(c.statuses(), noResponse))
		})
	}
}

func TestToxicSilenceOutlastsTheCaller(t *testing.T) {
	b := newBackend(t)
	c := poisoned(t, b.Server, blackHole(downstream), everyConnection)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, _, err := c.fetch(post.request(t, b.URL, []byte("order")).WithContext(ctx))
		ended <- err
	}()
	await(t, "the POST to arrive", func() bool { return len(b.received("/")) > 0 })
	cancel()

	err := <-ended
	check(t, "error", outcomeUnknown, endingOf(err))
	check(t, "error matches context.Canceled", true, errors.Is(err, context.Canceled))
}
