//go:build unix

package servers

import (
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
)

// A client with default settings makes one call a second, and nginx is stopped
// for 5 s. The calls of those seconds wait for it, and none is lost.
func TestNginxStopsUnderAQuietClient(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 8 s of real time for each protocol")
	}
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		n := startNginx(t, proto, "")
		n.publish("page", []byte("hello"))
		c := &client{pool: n.pool()}
		t.Cleanup(c.pool.CloseIdleConnections)
		c.Client = &http.Client{Transport: httpx.NewTransport(c)}

		var calls sync.WaitGroup
		defer calls.Wait()
		var saved atomic.Int32
		callEachSecond := func(seconds int) {
			for range seconds {
				calls.Go(func() {
					status, body, err := c.fetch(get.request(t, n.url+"/page", nil))
					if err != nil || status != http.StatusOK || string(body) != "hello" {
						t.Errorf("a call was lost: %d, %q, %v", status, body, err)
						return
					}
					saved.Add(1)
				})
				time.Sleep(time.Second)
			}
		}
		callEachSecond(1)
		n.Stop(syscall.SIGTERM)
		callEachSecond(5)
		check(t, "calls that ended while nginx was stopped or before", 1, saved.Load())
		n.start()
		callEachSecond(2)
		calls.Wait()
		check(t, "calls that succeeded", 8, saved.Load())
		t.Logf("attempts: %v", c.statuses())
	})
}
