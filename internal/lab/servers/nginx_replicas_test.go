//go:build unix

package servers

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

// Each replica in turn is stopped under load, stays down until the pool has set
// it aside, and must be back in service before the next one is stopped.
func TestNginxReplicasRestartInTurn(t *testing.T) {
	for _, sig := range []os.Signal{syscall.SIGTERM, os.Kill} {
		t.Run(sig.String(), func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, proto protocol) {
				page := noise(1, 2000)
				var replicas []*nginx
				var urls []string
				for range 3 {
					n := startNginx(t, proto, "location /v2/ { alias ./; }")
					n.publish("page", page)
					replicas, urls = append(replicas, n), append(urls, n.url+"/v2")
				}
				pool := policy.NewPool(urls)
				inner := replicas[0].pool()
				defer inner.CloseIdleConnections()
				served, stop := keepReading(t, &http.Client{Transport: httpx.NewTransport(inner, httpx.WithPool("site", pool))}, page)
				defer stop()

				for i, n := range replicas {
					goal := served.Load() + 200
					await(t, "some load", func() bool { return served.Load() >= goal })
					n.Stop(sig)
					await(t, "the replica to be set aside", func() bool { return pool.Members()[i].SetAside })
					n.start()
					await(t, "every replica to be in service", func() bool {
						return !slices.ContainsFunc(pool.Members(), func(m policy.MemberState[string]) bool { return m.SetAside })
					})
				}
				t.Logf("%d GETs", served.Load())
			})
		})
	}
}

// keepReading has 12 workers GET the page, and counts the successes. Any
// other result fails the test.
func keepReading(t *testing.T, c *http.Client, page []byte) (served *atomic.Int64, stop func()) {
	served = new(atomic.Int64)
	var stopped atomic.Bool
	var readers sync.WaitGroup
	for range 12 {
		readers.Go(func() {
			for ; !stopped.Load(); time.Sleep(2 * time.Millisecond) {
				resp, err := c.Get("http://site/page")
				if err != nil {
					t.Error(err)
					return
				}
				body, err := io.ReadAll(resp.Body)
				if resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK || !bytes.Equal(body, page) {
					t.Errorf("status %d, %d bytes, error %v", resp.StatusCode, len(body), err)
					return
				}
				served.Add(1)
			}
		})
	}
	return served, func() {
		stopped.Store(true)
		readers.Wait()
	}
}

func TestNginxStandbyTakesAPostThatWasRefused(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		b := newBackend(t)
		primary, standby := startNginx(t, proto, proxyTo(b.Server)), startNginx(t, proto, proxyTo(b.Server))
		primary.Stop(os.Kill)
		c := newClient(t, standby.pool(), httpx.WithPool("site", policy.NewPool([]string{primary.url, standby.url}, policy.InOrder())))
		payload := noise(1, 2000)
		c.mustFetch(t, oneShotPost.request(t, "http://site/order", payload))
		check(t, "uploads", []string{digest(payload)}, b.received("/order"))
		check(t, "refused first", true, refusedPost(c.attempts()[0]))
	})
}
