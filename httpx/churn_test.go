package httpx_test

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestAnOutageMakesFewConnections(t *testing.T) {
	const calls, gap = 500, 20 * ms
	for name, tt := range map[string]struct {
		method  string
		fault   http.HandlerFunc
		timeout time.Duration
	}{
		"GETs that get 503":  {"GET", ht.Unavailable, 0},
		"POSTs that get 503": {"POST", ht.Unavailable, 0},
		"GETs that time out": {"GET", ht.Hang, gap / 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				if tt.timeout > 0 && w.protocol == ht.HTTP1 {
					t.Skip("net/http itself closes the connection of a cancelled request")
				}
				s, start := ht.Piped(t, w.protocol, tt.fault), time.Now()
				c, ctx := w.client(s), unhurried(t)
				c.Timeout = tt.timeout
				var all sync.WaitGroup
				for range calls {
					all.Go(func() { callOK(ctx, c, tt.method, s.URL) })
					time.Sleep(gap)
				}
				all.Wait()
				retries, seconds := s.Count()-calls, int(time.Since(start)/sec)
				tu.Between(t, "connections", s.Conns(), 1, retries+seconds+3)
			})
		})
	}
}

func TestAHealthyRefusalKeepsItsConnection(t *testing.T) {
	for status, attempt := range map[int]int{429: 4, 404: 1} {
		eachWiring(t, func(t *testing.T, w wiring) {
			s := ht.Piped(t, w.protocol, ht.Reply(status, "no"))
			c := w.client(s, every(2*sec))
			for range 2 {
				want(t, c, get(t, s.URL), answer{status, attempt, "no"})
			}
			tu.Equal(t, "connections", s.Conns(), 1)
		})
	}
}

func TestLeavingAConnectionKeepsToMaxConnsPerHost(t *testing.T) {
	const most = 2
	for name, fault := range map[string]http.HandlerFunc{"a 503": ht.Unavailable, "a silence": ht.Late(25*sec, ht.OK)} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				s := ht.Piped(t, w.protocol, byPath(map[string]http.HandlerFunc{"/fault": fault, "/busy": ht.Late(20*sec, ht.OK)}))
				s.Transport.MaxConnsPerHost = most
				tap, c, ctx := tapWires(s), w.client(s), unhurried(t)
				wantOKWithin(ctx, t, c, s.URL, 0)
				var calls sync.WaitGroup
				peak := 0
				for i := range 100 {
					if i < 10 { // slow writes keep the old connections in use
						calls.Go(func() { tu.Equal(t, "the write succeeded", callOK(ctx, c, "POST", s.URL+"/busy"), true) })
						calls.Go(func() { callOK(ctx, c, "GET", s.URL+"/fault") })
					}
					time.Sleep(1300 * ms)
					synctest.Wait()
					peak = max(peak, int(tap.open.Load()))
				}
				calls.Wait()
				if w.lag() == 0 { // net/http stops counting a retired HTTP/2 connection, and a wrapper hides the limit
					tu.Between(t, "connections open at once", peak, 1, most)
				}
			})
		})
	}
}

// resetting resets each HTTP/2 stream with the code. Requests must come in turn.
func resetting(code byte) http.HandlerFunc {
	var streams sync.Map // the count on each connection
	count := func(c net.Conn) int32 {
		n, _ := streams.LoadOrStore(c, new(atomic.Int32))
		return n.(*atomic.Int32).Add(1)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		tu.Frame(3, byte(2*count(ht.Conn(r))-1), string([]byte{0, 0, 0, code}))(w, r)
	}
}

func TestNetHTTPsOwnResendsAreStopped(t *testing.T) {
	for name, refuse := range map[string]http.HandlerFunc{"REFUSED_STREAM": resetting(7), "PROTOCOL_ERROR": resetting(1), "GOAWAY": goAwayUnread} {
		t.Run(name, func(t *testing.T) {
			bareAndWrapped(t, ht.HTTP2, func(t *testing.T, w wiring) {
				var mu sync.Mutex
				var heard []policy.Outcome
				spy := policy.Funcs{After: func(_ context.Context, _ policy.Attempt, r policy.Result) {
					mu.Lock()
					defer mu.Unlock()
					heard = append(heard, r.Outcome)
				}}
				s := ht.Piped(t, ht.HTTP2, firstThen(200, ht.Late(ms, refuse), ht.OK)) // after its SETTINGS; the 200 ends a runaway
				_, err := send(w.client(s, httpx.WithRetry(retry.WithPolicy(spy))), request(unhurried(t), "GET", s.URL, nil))
				tu.IsNot(t, err, nil, context.Canceled)
				tu.Between(t, "requests", s.Count(), 2, 48)
				tu.Equal(t, "the policies heard of a failure", slices.Contains(heard, policy.Failure), true)
			})
		})
	}
}
