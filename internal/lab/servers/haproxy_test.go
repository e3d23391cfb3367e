package servers

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
)

// haproxyConfig takes the address to listen on, and a line for each replica.
// There are no health checks, so only the client can leave a sick one.
const haproxyConfig = `
global
	nbthread 1
	maxconn 100
listen replicas
	mode tcp
	balance roundrobin
	timeout connect 10s
	timeout client 5m
	timeout server 5m
	bind %s
%s`

// startHAProxy balances connections over the replicas, and returns its URL.
func startHAProxy(t *testing.T, replicas []*ht.Server) string {
	t.Helper()
	program, dir, port := daemon.Find(t, "haproxy"), daemon.Dir(t), daemon.Port(t)
	var servers strings.Builder
	for i, r := range replicas {
		fmt.Fprintf(&servers, "\tserver replica%d %s\n", i, strings.TrimPrefix(r.URL, "http://"))
	}
	config := filepath.Join(dir, "haproxy.cfg")
	must(t, os.WriteFile(config, fmt.Appendf(nil, haproxyConfig, port.Addr(), &servers), 0o600))
	must(t, os.Chmod(config, 0o644)) // whatever the umask: HAProxy may be another user
	daemon.Command{Path: program, Args: []string{"-db", "-f", config}, Dir: dir}.Start(t, port)
	return "http://" + port.Addr()
}

// The cases run at once, since each silence takes a real 10 s or 20 s.
// t.Parallel would run only as many as there are processors.
func TestHAProxyWithASickReplica(t *testing.T) {
	var cases sync.WaitGroup
	for name, fault := range map[string]http.HandlerFunc{"503": ht.Unavailable, "hanging": ht.Hang} {
		for _, proto := range []ht.Protocol{ht.HTTP1, ht.HTTP2} {
			for _, wrapped := range []bool{false, true} {
				cases.Go(func() {
					t.Run(fmt.Sprintf("%s,%s,wrapped=%v", name, proto, wrapped), func(t *testing.T) { leaveSickReplica(t, fault, proto, wrapped) })
				})
			}
		}
	}
	cases.Wait()
}

func leaveSickReplica(t *testing.T, fault http.HandlerFunc, proto ht.Protocol, wrapped bool) {
	var sick, faults atomic.Int32
	replicas := make([]*ht.Server, 3)
	for i := range replicas {
		number := int32(i + 1)
		replicas[i] = ht.Loopback(t, proto, func(w http.ResponseWriter, r *http.Request) {
			if sick.CompareAndSwap(0, number) || sick.Load() != number { // the first to answer then falls sick
				ht.OK(w, r)
				return
			}
			faults.Add(1)
			fault(w, r)
		})
	}
	url := startHAProxy(t, replicas)
	var next http.RoundTripper = replicas[0].Transport // it dials any address
	if wrapped {
		next = ht.RoundTripFunc(next.RoundTrip)
	}
	c := &http.Client{Transport: httpx.NewTransport(next)}
	defer c.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()

	const calls = 1 + 20 // the first one connects
	for i := range calls {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		must(t, err)
		resp, err := c.Do(req)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || string(body) != "ok" {
			t.Fatalf("GET %d: %s, %q, error %v", i, resp.Status, body, err)
		}
	}
	if n := faults.Load(); n < 1 || n > 2 {
		t.Errorf("the sick replica got %d requests, want 1 or 2", n)
	}
}
