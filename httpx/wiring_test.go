package httpx_test

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// A wiring is how the transport reaches a server.
type wiring struct {
	protocol ht.Protocol
	wrapped  bool // another RoundTripper hides the *http.Transport
}

// eachWiring runs f in a bubble for each protocol, bare and wrapped.
func eachWiring(t *testing.T, f func(*testing.T, wiring)) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) { bareAndWrapped(t, p, f) })
}

func bareAndWrapped(t *testing.T, p ht.Protocol, f func(*testing.T, wiring)) {
	for name, wrapped := range map[string]bool{"bare": false, "wrapped": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { f(t, wiring{p, wrapped}) })
		})
	}
}

func (w wiring) inner(s *ht.Server) http.RoundTripper {
	if w.wrapped {
		return ht.RoundTripFunc(s.Transport.RoundTrip)
	}
	return s.Transport
}

func (w wiring) client(s *ht.Server, opts ...httpx.Option) *http.Client {
	return client(w.inner(s), opts...)
}

// lag is how many more requests may go out on a connection once it is suspect.
// Behind a wrapper, only a request on an HTTP/2 connection can retire it.
func (w wiring) lag() int {
	if w.wrapped && w.protocol == ht.HTTP2 {
		return 1
	}
	return 0
}

// rescue is the longest that a read may wait on a dead connection.
func (w wiring) rescue() time.Duration { return time.Duration(1+w.lag()) * 11 * sec }

// unhurried returns a context that has no deadline, yet ends a call that hangs.
func unhurried(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	timer := time.AfterFunc(5*time.Hour, cancel)
	t.Cleanup(func() { timer.Stop() })
	return ctx
}

// callOK makes a request with no body, and reports whether it got a whole 200.
func callOK(ctx context.Context, c *http.Client, method, url string) bool {
	got, err := send(c, request(ctx, method, url, nil))
	return err == nil && got.Status == http.StatusOK
}

// getAtOnce makes n GETs at the same time, and returns how many got a whole 200.
func getAtOnce(ctx context.Context, c *http.Client, url string, n int) int {
	var calls sync.WaitGroup
	var succeeded atomic.Int32
	for range n {
		calls.Go(func() {
			if callOK(ctx, c, "GET", url) {
				succeeded.Add(1)
			}
		})
	}
	calls.Wait()
	return int(succeeded.Load())
}

// wantOKWithin makes a GET, which must get a whole 200 in time.
func wantOKWithin(ctx context.Context, t *testing.T, c *http.Client, url string, limit time.Duration) {
	t.Helper()
	start := time.Now()
	got, err := send(c, request(ctx, "GET", url, nil))
	tu.Is(t, err, nil)
	tu.Equal(t, "status", got.Status, http.StatusOK)
	tu.Between(t, "elapsed", time.Since(start), 0, limit)
}

// byPath hands each request to the handler for its path, or else answers 200.
func byPath(handlers map[string]http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if handle, ok := handlers[r.URL.Path]; ok {
			handle(w, r)
		} else {
			ht.OK(w, r)
		}
	}
}

// firstThen hands n requests to first, and all later ones to then.
func firstThen(n int32, first, then http.HandlerFunc) http.HandlerFunc {
	var seen atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		if seen.Add(1) <= n {
			first(w, r)
		} else {
			then(w, r)
		}
	}
}

// byConnection is a TCP balancer: it gives each new connection the next
// replica in turn, for all of its requests.
func byConnection(replicas ...http.HandlerFunc) http.HandlerFunc {
	var mu sync.Mutex
	assigned := map[net.Conn]int{}
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		i, known := assigned[ht.Conn(r)]
		if !known {
			i = len(assigned) % len(replicas)
			assigned[ht.Conn(r)] = i
		}
		mu.Unlock()
		replicas[i](w, r)
	}
}

// A wiretap watches the client's end of each connection to a server.
type wiretap struct {
	dialled, open, writes atomic.Int32
	severed               atomic.Int32 // the connections up to this one are dead
}

func tapWires(s *ht.Server) *wiretap {
	tap, dial := &wiretap{}, s.Transport.DialContext
	s.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		tap.open.Add(1)
		return &tappedConn{Conn: conn, tap: tap, number: tap.dialled.Add(1)}, nil
	}
	return tap
}

// sever makes every connection so far lose what is written to it, as when a
// firewall forgets them.
func (tap *wiretap) sever() {
	synctest.Wait()
	tap.severed.Store(tap.dialled.Load())
}

type tappedConn struct {
	net.Conn
	tap    *wiretap
	number int32
	closed atomic.Bool
}

func (c *tappedConn) Write(p []byte) (int, error) {
	if c.tap.writes.Add(1); c.number <= c.tap.severed.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *tappedConn) Close() error {
	if !c.closed.Swap(true) {
		c.tap.open.Add(-1)
	}
	return c.Conn.Close()
}
