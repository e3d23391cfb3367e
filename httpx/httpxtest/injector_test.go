package httpxtest_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestFaults(t *testing.T) {
	for name, tt := range map[string]struct {
		fault   ht.Fault
		want    result
		err     error
		arrived int
	}{
		"none":           {ht.LostReplies(0), result{200, "hello", false, 0}, nil, 1},
		"a status":       {ht.Statuses(1, 429), result{Status: 429}, nil, 0},
		"a refused dial": {ht.RefusedDials(1), result{Failed: true}, syscall.ECONNREFUSED, 0},
		"a lost reply":   {ht.LostReplies(1), result{Failed: true}, syscall.ECONNRESET, 1},
		"a cut body":     {ht.CutBodies(1, 2), result{200, "he", true, 0}, io.ErrUnexpectedEOF, 1},
		"a short body":   {ht.CutBodies(1, 5), result{200, "hello", false, 0}, nil, 1},
		"a stalled body": {ht.StalledBodies(1, 0), result{200, "", true, time.Minute}, context.DeadlineExceeded, 1},
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				s := ht.Piped(t, p, ht.Reply(200, "hello"))
				got, err := exchange(ht.NewInjector(s.Transport, 1, tt.fault), s.URL)
				tu.Is(t, err, tt.err)
				tu.Equal(t, "result", got, tt.want)
				tu.Equal(t, "requests", s.Count(), tt.arrived)
			})
		})
	}
}

type closeCounter struct {
	io.Reader
	open *int
}

func (c closeCounter) Close() error { *c.open--; return nil }

func TestNoFaultLeavesABodyOpen(t *testing.T) {
	for _, fault := range []ht.Fault{ht.Statuses(1, 503), ht.RefusedDials(1), ht.LostReplies(1), ht.CutBodies(1, 1), ht.StalledBodies(1, 1)} {
		open := 0
		body := func() io.ReadCloser { open++; return closeCounter{strings.NewReader("data"), &open} }
		req, _ := http.NewRequest("PUT", "http://a.test", body())
		if resp, err := ht.NewInjector(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 200, Body: body()}, req.Body.Close()
		}), 1, fault).RoundTrip(req); err == nil {
			resp.Body.Close()
		}
		tu.Equal(t, "bodies left open", open, 0)
	}
}

func TestCloseEndsAStalledRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.OK)
		resp, err := (&http.Client{Transport: ht.NewInjector(s.Transport, 1, ht.StalledBodies(1, 1))}).Get(s.URL)
		tu.Is(t, err, nil)
		time.AfterFunc(time.Hour, func() { resp.Body.Close() })
		_, err = io.ReadAll(resp.Body)
		tu.Is(t, err, http.ErrBodyReadAfterClose)
	})
}

func TestHTTPXTellsARefusedDialFromALostReply(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.OK)
		refusing, losing := ht.NewInjector(s.Transport, 1, ht.RefusedDials(1)), ht.NewInjector(s.Transport, 1, ht.LostReplies(1))
		_, err := exchange(httpx.NewTransport(refusing), s.URL)
		tu.IsNot(t, err, httpx.ErrOutcomeUnknown, nil)
		_, err = exchange(httpx.NewTransport(losing), s.URL)
		tu.Is(t, err, httpx.ErrOutcomeUnknown)
		tu.Equal(t, "attempts", slices.Concat(refusing.Counts(), losing.Counts()), []int{4, 1})
	})
}

func TestRatesAndSeeds(t *testing.T) {
	const n = 10_000
	req, _ := http.NewRequest("GET", "http://a.test", nil)
	healthy := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: 200}, nil })
	injector := func(seed uint64) *ht.Injector {
		return ht.NewInjector(healthy, seed, ht.Statuses(0.1, 429), ht.Statuses(0.5, 503))
	}
	statuses := func(seed uint64) (all []int) {
		for in := injector(seed); len(all) < 100; {
			resp, _ := in.RoundTrip(req)
			all = append(all, resp.StatusCode)
		}
		return all
	}
	tu.Equal(t, "the same seed", statuses(1), statuses(1))
	tu.Equal(t, "another seed gives the same", slices.Equal(statuses(1), statuses(2)), false)

	in := injector(1)
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			for range n / 10 {
				_, _ = in.RoundTrip(req)
			}
		})
	}
	callers.Wait()
	tu.Between(t, "429s", in.Counts()[0], 0.09*n, 0.11*n)
	tu.Between(t, "503s", in.Counts()[1], 0.48*n, 0.52*n)
}

func TestCloseIdleConnectionsPassesThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.OK)
		in := ht.NewInjector(s.Transport, 1)
		for range 2 {
			_, _ = exchange(in, s.URL)
			synctest.Wait()
			in.CloseIdleConnections()
		}
		tu.Equal(t, "connections", s.Conns(), 2)
	})
}
