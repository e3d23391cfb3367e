package httpx_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestASickReplicaIsLeft(t *testing.T) {
	for name, sick := range map[string]http.HandlerFunc{
		"503": ht.Unavailable, "500": ht.Reply(500, ""), "silent": ht.Hang, "a silent body": ht.CutAfter(5000, v1, ht.Hang),
	} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				var met atomic.Int32
				s := ht.Piped(t, w.protocol, byConnection(func(w http.ResponseWriter, r *http.Request) {
					met.Add(1)
					sick(w, r)
				}, v1, v1))
				c := w.client(s)
				wantOKWithin(unhurried(t), t, c, s.URL, w.rescue())
				for i := 1; i < 20 && !t.Failed(); i++ {
					wantOKWithin(unhurried(t), t, c, s.URL, 0)
				}
				tu.Between(t, "connections", s.Conns(), 2, 6)
				tu.Between(t, "requests to the sick replica", int(met.Load()), 1, 1+w.lag())
			})
		})
	}
}

// Each call here is a POST, which gets one attempt.
func TestLaterCallsStayOffASuspectConnection(t *testing.T) {
	for name, tt := range map[string]struct {
		sick                     http.HandlerFunc
		deadline, timeout, inner time.Duration // of the context, the client and the inner transport
		opts                     []httpx.Option
	}{
		"a 503":                 {sick: ht.Unavailable},
		"a deadline":            {sick: ht.Hang, deadline: 2 * sec},
		"Client.Timeout":        {sick: ht.Hang, timeout: 2 * sec},
		"ResponseHeaderTimeout": {sick: ht.Hang, inner: 2 * sec},
		"an attempt timeout":    {sick: ht.Hang, opts: []httpx.Option{httpx.WithRetry(retry.WithAttemptTimeout(2 * sec))}},
		"a time limit":          {sick: ht.Hang, opts: []httpx.Option{httpx.WithRetry(retry.WithMaxElapsed(2 * sec))}},
		"a stall timeout":       {sick: ht.Hang, opts: []httpx.Option{httpx.WithStallTimeout(2 * sec)}},
	} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				s := ht.Piped(t, w.protocol, byConnection(tt.sick, ht.OK, ht.OK))
				s.Transport.ResponseHeaderTimeout = tt.inner
				c := w.client(s, tt.opts...)
				c.Timeout = tt.timeout
				for i := range 10 {
					ctx, cancel := unhurried(t), func() {}
					if tt.deadline > 0 {
						ctx, cancel = context.WithTimeout(ctx, tt.deadline)
					}
					ok := callOK(ctx, c, "POST", s.URL)
					if cancel(); !ok && i > w.lag() {
						t.Fatalf("call %d failed, with %d connections made", i+1, s.Conns())
					}
				}
				tu.Between(t, "connections", s.Conns(), 2, 3)
			})
		})
	}
}

func TestAPooledConnectionThatDiesIsLeft(t *testing.T) {
	for name, tt := range map[string]struct {
		timeout time.Duration
		opt     retry.Option
		calls   int
	}{
		"no limit":           {0, retry.Options(), 1},
		"a deadline":         {time.Minute, retry.Options(), 1},
		"a time limit":       {0, retry.WithMaxElapsed(time.Minute), 1},
		"an attempt timeout": {0, retry.WithAttemptTimeout(2 * sec), 1},
		"200 calls on it":    {time.Minute, retry.Options(), 200},
	} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				s := ht.Piped(t, w.protocol, ht.OK)
				tap, c := tapWires(s), w.client(s, httpx.WithRetry(tt.opt))
				c.Timeout = tt.timeout
				wantOKWithin(t.Context(), t, c, s.URL, 0)
				tap.sever()
				if tt.calls == 1 {
					wantOKWithin(unhurried(t), t, c, s.URL, w.rescue())
				} else {
					tu.Equal(t, "calls that succeeded", getAtOnce(unhurried(t), c, s.URL, tt.calls), tt.calls)
				}
				wantOKWithin(unhurried(t), t, c, s.URL, 0)
			})
		})
	}
}

// idlePool returns a server, and a client that has n idle HTTP/1.1 connections
// to it. Their further requests go to stale, and those of new ones get a 200.
func idlePool(t *testing.T, w wiring, n int, stale http.HandlerFunc, opts ...httpx.Option) (*ht.Server, *http.Client) {
	replicas := append(slices.Repeat(script{firstThen(int32(n), ht.Late(sec, ht.OK), stale)}, n), slices.Repeat(script{ht.OK}, 100)...)
	s := ht.Piped(t, ht.HTTP1, byConnection(replicas...))
	s.Transport.MaxIdleConnsPerHost = n
	c := w.client(s, opts...)
	tu.Equal(t, "calls that filled the pool", getAtOnce(t.Context(), c, s.URL, n), n)
	tu.Equal(t, "connections", s.Conns(), n)
	time.Sleep(sec)
	return s, c
}

func TestAPoolOfDeadConnectionsIsLeft(t *testing.T) {
	const pooled = 8
	for name, tt := range map[string]struct {
		stale http.HandlerFunc
		opt   retry.Option
	}{
		"503":                {ht.Unavailable, retry.Options()},
		"silent":             {ht.Hang, retry.WithMaxElapsed(time.Minute)},
		"an attempt timeout": {ht.Hang, retry.WithAttemptTimeout(2 * sec)},
	} {
		t.Run(name, func(t *testing.T) {
			bareAndWrapped(t, ht.HTTP1, func(t *testing.T, w wiring) {
				s, c := idlePool(t, w, pooled, tt.stale, httpx.WithRetry(tt.opt))
				if w.wrapped { // each retry may retire only one of them
					for range pooled {
						callOK(unhurried(t), c, "GET", s.URL)
					}
				} else {
					wantOKWithin(unhurried(t), t, c, s.URL, w.rescue())
				}
				before := s.Count()
				tu.Equal(t, "later calls that succeeded", getAtOnce(unhurried(t), c, s.URL, pooled), pooled)
				tu.Equal(t, "their requests", s.Count()-before, pooled)
			})
		})
	}
}

func TestNetHTTPsWalkThroughClosedConnectionsIsLeftAlone(t *testing.T) {
	bareAndWrapped(t, ht.HTTP1, func(t *testing.T, w wiring) {
		s, c := idlePool(t, w, 50, ht.Abort)
		want(t, c, request(unhurried(t), "GET", s.URL, nil), answer{200, 1, "ok"})
	})
}

func TestLeavingAConnectionHarmsNoOtherRequest(t *testing.T) {
	for name, tt := range map[string]struct {
		fault http.HandlerFunc
		opt   retry.Option
	}{
		"a 503":     {ht.Unavailable, retry.Options()},
		"a silence": {ht.Hang, retry.Options()},
		"a timeout": {ht.Hang, retry.WithAttemptTimeout(sec)},
	} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				s := ht.Piped(t, w.protocol, byPath(map[string]http.HandlerFunc{
					"/write": ht.Late(time.Minute, ht.OK), "/stream": ht.Drip(200, 3, 20*sec), "/fault": firstThen(1, tt.fault, ht.OK),
				}))
				c := w.client(s)
				wantOKWithin(t.Context(), t, c, s.URL, 0)
				var others sync.WaitGroup
				others.Go(func() { want(t, c, post(unhurried(t), s.URL+"/write"), answer{200, 1, "ok"}) })
				others.Go(func() { want(t, c, request(unhurried(t), "GET", s.URL+"/stream", nil), answer{200, 1, "xxx"}) })
				time.Sleep(sec)
				wantOKWithin(httpx.Override(unhurried(t), httpx.WithRetry(tt.opt)), t, c, s.URL+"/fault", w.rescue())
				wantOKWithin(t.Context(), t, c, s.URL, 0)
				others.Wait()
			})
		})
	}
}

func TestADeadHostHoldsNoSharedSlotWhileItsRetriesWait(t *testing.T) {
	eachWiring(t, func(t *testing.T, w wiring) {
		s := ht.Piped(t, w.protocol, byPath(map[string]http.HandlerFunc{"/down": ht.Unavailable}))
		c := w.client(s, httpx.WithRetry(retry.WithPolicy(policy.NewBulkhead(20))))
		var doomed sync.WaitGroup
		doomed.Go(func() { getAtOnce(unhurried(t), c, "http://dead.test/down", 200) })
		for i := 0; i < 40 && !t.Failed(); i++ {
			time.Sleep(250 * ms)
			wantOKWithin(unhurried(t), t, c, "http://healthy.test", 0)
		}
		doomed.Wait()
	})
}
