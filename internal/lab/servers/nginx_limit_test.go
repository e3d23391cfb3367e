package servers

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// nginx refuses before it reads the upload, which is larger than an HTTP/2 window.
func TestNginxLimitThatDoesNotLift(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		b := newBackend(t)
		n := startNginx(t, proto, "limit_req zone=per_minute; "+proxyTo(b.Server))
		newClient(t, n.pool()).mustFetch(t, get.request(t, n.url+"/allowed", nil))

		for k, attempts := range map[kind]int{get: 4, put: 4, keyedPost: 4, post: 1, oneShotPost: 1} {
			t.Run(k.String(), func(t *testing.T) {
				c := newClient(t, n.pool())
				page := c.mustFetch(t, k.request(t, n.url+"/refused", noise(0, 100<<10)))
				check(t, "attempts", slices.Repeat([]int{503}, attempts), c.statuses())
				if !bytes.HasSuffix(bytes.TrimSpace(page), []byte("</html>")) {
					t.Errorf("got %q, want the whole error page", page)
				}
			})
		}
	})
}

func TestNginxLimitLetsACrowdThrough(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		b := newBackend(t)
		n := startNginx(t, proto, "limit_req zone=brisk; "+proxyTo(b.Server))
		c := newClient(t, n.pool(), persistent)

		var wg sync.WaitGroup
		for i, k := range slices.Repeat([]kind{get, put, oneShotPut, keyedPost}, 2) {
			wg.Go(func() {
				got := makeCall(t, c, k, n.url, "/"+strconv.Itoa(i), noise(byte(i), 20<<10))
				check(t, k.String()+": error", fine, endingOf(got.err))
				check(t, k.String()+": reply", got.upload, got.reply)
				check(t, k.String()+": uploads", []string{got.upload}, b.received(got.path))
			})
		}
		wg.Wait()
		if !slices.Contains(c.statuses(), http.StatusServiceUnavailable) {
			t.Errorf("attempts %v, want some refused", c.statuses())
		}
	})
}

// The client's own backoff would spend all its attempts within the second.
func TestNginxLimitWithRetryAfter(t *testing.T) {
	b := newBackend(t)
	n := startNginx(t, http1, "limit_req zone=per_second; limit_req_status 429; add_header Retry-After 1 always; "+proxyTo(b.Server))
	c := newClient(t, n.pool())
	await(t, "a call to be limited", func() bool {
		c.mustFetch(t, get.request(t, n.url, nil))
		return slices.Contains(c.statuses(), http.StatusTooManyRequests)
	})
	statuses := c.statuses()
	check(t, "attempts of the limited call", []int{429, 200}, statuses[slices.Index(statuses, 429):])
}
