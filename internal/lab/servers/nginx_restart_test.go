//go:build unix

package servers

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// nginx stops while every worker has a request at the backend, and stays down
// until an unkeyed POST has found the port closed. The first POST must not be
// repeated; the second must.
func TestNginxRestartUnderLoad(t *testing.T) {
	for _, sig := range []os.Signal{syscall.SIGTERM, os.Kill} {
		t.Run(sig.String(), func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, proto protocol) {
				b := newBackend(t)
				n := startNginx(t, proto, proxyTo(b.Server))
				c := newClient(t, n.pool(), persistent)
				l := startLoad(t, c, n.url, b)

				n.Await("serve the load", l.progressed(100))
				b.holding(func() {
					n.Await("pass on every request", func() bool { return int(b.waiting.Load()) >= len(workers) })
					n.Stop(sig)
				})
				await(t, "an unkeyed POST to be refused", func() bool { return slices.ContainsFunc(c.attempts(), refusedPost) })
				n.start()
				n.Await("serve the load again", l.progressed(100))

				if unknown := l.audit(); unknown[post] == 0 || unknown[oneShotPost] == 0 {
					t.Errorf("unknown outcomes: %v, want some of each unkeyed POST", unknown)
				}
			})
		})
	}
}

func refusedPost(a attempt) bool {
	return a.req.Method == http.MethodPost && a.req.Header.Get("Idempotency-Key") == "" && errors.Is(a.err, syscall.ECONNREFUSED)
}

// A reload retires the old worker: it closes idle HTTP/1.1 connections, and
// sends GOAWAY on HTTP/2, under requests that are already on their way.
func TestNginxReloadUnderLoad(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, proto protocol) {
		const reloads = 4
		b := newBackend(t)
		n := startNginx(t, proto, "keepalive_requests 1000000; "+proxyTo(b.Server))
		pool, dials := countDials(n.pool())
		l := startLoad(t, newClient(t, pool, persistent), n.url, b)

		for i := range reloads {
			n.Await("serve the load", l.progressed(100))
			before := dials.Load()
			n.Signal(syscall.SIGHUP)
			n.Await("retire its worker", func() bool { return strings.Count(n.Output(), "exited with code 0") > i })
			n.Await("get a new connection", func() bool { return dials.Load() > before })
		}
		l.audit()
	})
}

// nginx retires a connection after keepalive_requests, 1000 by default, so a
// busy HTTP/2 client meets GOAWAY with no reload at all.
func TestNginxRetiresBusyConnections(t *testing.T) {
	b := newBackend(t)
	n := startNginx(t, http2, "keepalive_requests 100; "+proxyTo(b.Server))
	pool, dials := countDials(n.pool())
	l := startLoad(t, newClient(t, pool, persistent), n.url, b)
	n.Await("serve the load", l.progressed(100))
	before := dials.Load()
	n.Await("serve the load", l.progressed(500))
	l.audit()
	if dials.Load() == before {
		t.Error("no connection was retired")
	}
}

func countDials(pool *http.Transport) (*http.Transport, *atomic.Int64) {
	var dials atomic.Int64
	pool.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return pool, &dials
}
