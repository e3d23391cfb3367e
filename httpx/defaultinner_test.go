package httpx_test

import (
	"context"
	"net/http"
	"slices"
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

// setDefaultTransport replaces http.DefaultTransport until the test ends.
func setDefaultTransport(t *testing.T, next http.RoundTripper) {
	before := http.DefaultTransport
	http.DefaultTransport = next
	t.Cleanup(func() { http.DefaultTransport = before })
}

func TestTheDefaultInnerTransportKeepsManyIdleConnections(t *testing.T) {
	const callers = 80
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Late(sec, ht.OK))
		setDefaultTransport(t, s.Transport)
		tap, c := tapWires(s), httpx.NewClient()
		for range 3 {
			tu.Equal(t, "calls that succeeded", getAtOnce(t.Context(), c, s.URL, callers), callers)
			synctest.Wait()
		}
		tu.Equal(t, "connections", s.Conns(), callers)
		tu.Equal(t, "the program's own setting", s.Transport.MaxIdleConnsPerHost, 0)
		c.CloseIdleConnections()
		synctest.Wait()
		tu.Equal(t, "connections left open", tap.open.Load(), 0)
	})
}

func TestAClientForEachRequestPilesUpNoConnections(t *testing.T) {
	for name, each := range map[string]script{"healthy": {ht.OK}, "each meets a 503": {ht.Unavailable, ht.OK}} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				s := ht.Piped(t, p, slices.Repeat(each, 50)...)
				setDefaultTransport(t, s.Transport)
				tap := tapWires(s)
				for range 50 {
					wantOKWithin(unhurried(t), t, httpx.NewClient(every(ms)), s.URL, sec)
				}
				synctest.Wait()
				tu.Between(t, "connections left open", int(tap.open.Load()), 0, 3)
			})
		})
	}
}

func TestTheDefaultTransportIsReadAtTheFirstRequest(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for range 2 { // the second time, it replaces one that was in use
			s := ht.Piped(t, p, ht.OK)
			c := httpx.NewClient()
			setDefaultTransport(t, s.Transport)
			s.Transport.DisableCompression = true
			want(t, c, get(t, s.URL), answer{200, 1, "ok"})
			tu.Equal(t, "requests", s.Count(), 1)
			for _, r := range s.Requests() {
				tu.Equal(t, "Accept-Encoding", r.Header.Get("Accept-Encoding"), "")
			}
		}
	})
}

func TestAnythingElseInTheDefaultTransportIsUsedAsItIs(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s, c := ht.Piped(t, p, ht.OK), httpx.NewClient()
		for _, step := range []struct {
			next http.RoundTripper
			want answer
		}{
			{mock(201), answer{201, 1, ""}}, {s.Transport, answer{200, 1, "ok"}}, {mock(202), answer{202, 1, ""}}, {s.Transport, answer{200, 1, "ok"}},
		} {
			setDefaultTransport(t, step.next)
			want(t, c, get(t, s.URL), step.want)
		}
	})
}

func TestTheDefaultTransportMayLeadBackToUs(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		var admitted atomic.Int32
		fuse := httpx.WithRetry(retry.WithPolicy(policy.Gate(func(context.Context) error {
			if admitted.Add(1) > 20 { // long before the stack overflows
				return retry.Permanent(tu.ErrBoom)
			}
			return nil
		})))
		var ours http.RoundTripper = httpx.NewTransport(nil, instant(), fuse)
		if wrapped {
			ours = ht.RoundTripFunc(ours.RoundTrip)
		}
		setDefaultTransport(t, ours)
		s := ht.Loopback(t, ht.HTTP1, ht.Unavailable, ht.OK)
		for _, c := range []*http.Client{http.DefaultClient, httpx.NewClient(instant())} {
			tu.Equal(t, "succeeded", callOK(t.Context(), c, "GET", s.URL), true)
		}
		tu.Equal(t, "requests", s.Count(), 3)
	}
}

func TestTheDefaultInnerTransportSendsNoPings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP2, ht.Late(time.Hour, ht.OK))
		setDefaultTransport(t, s.Transport)
		tap := tapWires(s)
		go callOK(t.Context(), httpx.NewClient(), "POST", s.URL)
		time.Sleep(sec)
		before := tap.writes.Load()
		time.Sleep(30 * time.Minute)
		tu.Equal(t, "requests", s.Count(), 1)
		tu.Equal(t, "writes while it waited", tap.writes.Load()-before, 0)
	})
}
