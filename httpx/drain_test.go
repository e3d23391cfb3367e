package httpx_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestDiscardedBodiesFreeTheirConnection(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		kib := strings.Repeat("x", 1<<10)
		var handlers script
		for range 100 {
			handlers = append(handlers, ht.Reply(429, kib), ht.Reply(429, kib), ht.Reply(200, kib))
		}
		for _, wait := range []time.Duration{0, sec} {
			s := ht.Piped(t, p, handlers...)
			for range 100 {
				want(t, client(s.Transport, every(wait)), get(t, s.URL), answer{200, 3, kib})
			}
			tu.Equal(t, "connections", s.Conns(), 1)
		}
	})
}

func TestAnEndlessErrorBodyHoldsNothingUp(t *testing.T) {
	flood := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(503)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4<<10))
		}
	}
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, tt := range []struct {
			handler  http.HandlerFunc
			wait, at time.Duration
		}{{ht.Drip(503, 1e6, 30*ms), sec, sec}, {ht.Drip(503, 1e6, 30*ms), 0, 50 * ms}, {flood, 0, 0}} {
			s := ht.Piped(t, p, tt.handler, ht.OK)
			want(t, client(s.Transport, every(tt.wait)), get(t, s.URL), answer{200, 2, "ok"})
			tu.Equal(t, "the retry's time", s.Requests()[1].At, tt.at)
		}
	})
}

// A wrapperBody notes a Close that overlaps a Read.
type wrapperBody struct {
	ctx                 context.Context
	reading, overlapped atomic.Bool
}

func (b *wrapperBody) Read([]byte) (int, error) {
	b.reading.Store(true)
	defer b.reading.Store(false)
	<-b.ctx.Done()
	time.Sleep(ms)
	return 0, b.ctx.Err()
}

func (b *wrapperBody) Close() error { b.overlapped.Store(b.reading.Load()); return nil }

func TestADiscardedBodyIsNotClosedMidRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow wrapperBody
		c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if httpx.Attempt(req) > 1 {
				return mock(200)(req)
			}
			slow.ctx = req.Context()
			return &http.Response{StatusCode: 503, Body: &slow}, nil
		}))
		want(t, c, get(t, "http://a.test"), answer{200, 2, ""})
		tu.Equal(t, "overlapped", slow.overlapped.Load(), false)
	})
}
