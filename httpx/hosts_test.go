package httpx_test

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

func TestPoliciesAreKeptByOrigin(t *testing.T) {
	var built []string
	transport := httpx.NewTransport(mock(200), httpx.WithHostPolicies(func(host string) []policy.Policy {
		built = append(built, host)
		return nil
	}))
	for _, address := range []string{"http://a.test/x", "http://A.test:80/y", "https://a.test", "https://a.test:443", "https://a.test:80"} {
		want(t, &http.Client{Transport: transport}, get(t, address), answer{200, 1, ""})
	}
	tu.Equal(t, "built", built, []string{"a.test", "a.test", "a.test:80"})
	tu.Equal(t, "listed", slices.Sorted(maps.Keys(maps.Collect(transport.HostPolicies()))), []string{"http://a.test", "https://a.test", "https://a.test:80"})
	tu.Equal(t, "with none", len(maps.Collect(httpx.NewTransport(nil, httpx.WithHostPolicies(nil)).HostPolicies())), 0)
}

func TestADeadHostGetsFewRetriesAndAffectsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var toDead atomic.Int32
		c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == "dead.test" {
				toDead.Add(1)
			} else if httpx.Attempt(req) == 3 {
				return mock(200)(req)
			}
			return mock(503)(req)
		}), every(0))
		var calls sync.WaitGroup
		for range 500 {
			calls.Go(func() {
				got, err := send(c, get(t, "http://dead.test"))
				tu.Is(t, err, nil)
				tu.Equal(t, "status", got.Status, 503)
			})
		}
		synctest.Wait()
		start := time.Now()
		want(t, c, get(t, "http://flaky.test"), answer{200, 3, ""})
		tu.Equal(t, "the other host's wait", time.Since(start), 0)
		calls.Wait()
		tu.Between(t, "extra requests in 3 s", int(toDead.Load())-500, 10, 13)
	})
}

func TestHostsTakeBoundedMemory(t *testing.T) {
	hosts := 500_000
	if testing.Short() {
		hosts = 40_000
	}
	hosts -= 2 // so that both generations are all but full at the end
	before := tu.Heap()
	transport := httpx.NewTransport(mock(200), httpx.WithStallTimeout(0))
	visit := func(host string) {
		_, _ = transport.RoundTrip(&http.Request{URL: &url.URL{Scheme: "https", Host: host}})
	}
	budgetOfBusy := func() policy.Policy { return maps.Collect(transport.HostPolicies())["https://busy.test"][0] }
	visit("busy.test")
	first := budgetOfBusy()
	for i := range hosts - hosts/10_000 {
		host := "host-" + strconv.Itoa(i) + ".test"
		visit((host + strings.Repeat("/", 1000))[:len(host)]) // part of a long URL
		if i%5000 == 0 {
			visit("busy.test")
		}
	}
	grown := tu.Heap() - before
	t.Logf("%d hosts are remembered in %.1f MB", len(maps.Collect(transport.HostPolicies())), float64(grown)/1e6)
	tu.Between(t, "heap growth", grown, 0, 16e6)
	tu.Equal(t, "a busy host keeps its budget", budgetOfBusy() == first, true)
}
