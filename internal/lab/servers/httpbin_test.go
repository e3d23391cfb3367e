package servers

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/mccutchen/go-httpbin/v2/httpbin"

	"github.com/retrykit/retrykit/httpx"
)

func startHTTPBin(t *testing.T) *httptest.Server {
	s := httptest.NewServer(httpbin.New())
	t.Cleanup(s.Close)
	return s
}

// An echo is go-httpbin's account of a request.
type echo struct {
	Method  string      `json:"method"`
	Headers http.Header `json:"headers"`
	Data    string      `json:"data"`
	Gzipped bool        `json:"gzipped"`
}

func TestHTTPBinStatuses(t *testing.T) {
	s := startHTTPBin(t)
	for attempts, codes := range map[int][]int{
		1: {200, 204, 304, 400, 401, 404, 409, 418, 425, 501, 505, 506, 508, 510, 511},
		4: {408, 429, 500, 502, 503, 504, 507, 599},
	} {
		for _, code := range codes {
			t.Run(strconv.Itoa(code), func(t *testing.T) {
				for _, k := range []kind{get, oneShotPut, keyedPost, post} {
					c := newClient(t, &http.Transport{})
					status, _, err := c.fetch(k.request(t, fmt.Sprint(s.URL, "/status/", code), []byte("payload")))
					must(t, err)
					want := []int{code}
					if k.safe() {
						want = slices.Repeat(want, attempts)
					}
					check(t, k.String()+": status", code, status)
					check(t, k.String()+": attempts", want, c.statuses())
				}
			})
		}
	}
}

func TestHTTPBinRedirectKeepsBodyAndKey(t *testing.T) {
	s := startHTTPBin(t)
	for _, code := range []int{307, 308} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			payload := noise(1, 100<<10)
			c := poisoned(t, s, resetPeer(downstream), 1, httpx.WithIdempotencyKeys(), persistent)
			got, err := httpx.JSON[echo](c.Client, post.request(t, fmt.Sprint(s.URL, "/redirect-to?url=/post&status_code=", code), payload))
			must(t, err)
			check(t, "responses", []int{code, 200}, responses(c))
			check(t, "upload", digest(payload), digest([]byte(got.Data)))
			key := got.Headers.Get("Idempotency-Key")
			check(t, "length of the key", 36, len(key))
			for _, a := range c.attempts() {
				check(t, "key sent to "+a.req.URL.Path, key, a.req.Header.Get("Idempotency-Key"))
			}
		})
	}
}

// The 303 means that the POST was applied: only the GET after it is repeated.
func TestHTTPBinFailureAfterSeeOther(t *testing.T) {
	s := startHTTPBin(t)
	c := newClient(t, &http.Transport{})
	_, err := httpx.JSON[echo](c.Client, post.request(t, s.URL+"/redirect-to?url=/status/503&status_code=303", []byte("order")))
	check(t, "error", outcomeUnknown, endingOf(err))
	check(t, "attempts", []int{303, 503, 503, 503, 503}, c.statuses())
}

func TestHTTPBinRedirectLoopIsNotRetried(t *testing.T) {
	s := startHTTPBin(t)
	c := newClient(t, &http.Transport{})
	if _, _, err := c.fetch(get.request(t, s.URL+"/redirect/20", nil)); err == nil {
		t.Error("got no error")
	}
	check(t, "attempts", slices.Repeat([]int{302}, 10), c.statuses())
}

func TestHTTPBinJSON(t *testing.T) {
	s := startHTTPBin(t)
	t.Run("cut gzip is retried", func(t *testing.T) {
		c := poisoned(t, s, limitData(downstream, 600), 1)
		req := get.request(t, s.URL+"/gzip", nil)
		req.Header.Set("Padding", string(noise(1, 4000))) // echoed, so that the cut falls in the body
		got, err := httpx.JSON[echo](c.Client, req)
		must(t, err)
		check(t, "gzipped", true, got.Gzipped)
		check(t, "attempts", []int{200, 200}, c.statuses())
	})
	t.Run("cut reply to an unkeyed POST is not", func(t *testing.T) {
		c := poisoned(t, s, limitData(downstream, 600), 1)
		_, err := httpx.JSON[echo](c.Client, post.request(t, s.URL+"/post", noise(1, 4000)))
		check(t, "error", outcomeUnknown, endingOf(err))
		check(t, "attempts", []int{200}, c.statuses())
	})
	t.Run("nor is HTML", func(t *testing.T) {
		c := newClient(t, &http.Transport{})
		if _, err := httpx.JSON[echo](c.Client, get.request(t, s.URL+"/html", nil)); err == nil {
			t.Error("got no error")
		}
		check(t, "attempts", []int{200}, c.statuses())
	})
	t.Run("the size limit counts decoded bytes", func(t *testing.T) {
		c := newClient(t, &http.Transport{}, httpx.WithMaxJSONSize(3000))
		req := get.request(t, s.URL+"/gzip", nil)
		req.Header.Set("Padding", fmt.Sprintf("%04000d", 0))
		if _, err := httpx.JSON[echo](c.Client, req); !errors.Is(err, httpx.ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	})
}
