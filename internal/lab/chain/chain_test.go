package chain

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/lab/outage"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

var full = flag.Bool("full", false, "use 10 seeds, put the other stacks under load too, and load the real processes")

var (
	ours   = Stack{outage.Default, true}
	others = []Stack{{outage.Default, false}, {outage.Retryablehttp, false}, {outage.Failsafe, false}}

	oneCall = outage.Scenario{Batch: 1}
	traffic = outage.Scenario{Rate: 50, Fault: time.Minute}
)

func failsFor(failures int64) Bottom {
	return func(n int64, req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
		if n <= failures {
			resp.StatusCode = http.StatusServiceUnavailable
		}
		return resp, nil
	}
}

var unavailable = failsFor(1 << 62)

func refused(int64, *http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

func silent(_ int64, req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func within(d time.Duration, s outage.Scenario) outage.Scenario { s.Deadline = d; return s }

// A trial is a scenario, and the most load that our stack may put on the bottom in it.
type trial struct {
	name     string
	calls    outage.Scenario
	bottom   Bottom
	most     float64
	succeeds bool
}

var trials = []trial{
	{"one call, 503", oneCall, unavailable, 13, false},
	{"one call, refused", oneCall, refused, 13, false},
	{"one call, 503, 9 s deadline", within(9*time.Second, oneCall), unavailable, 4, false},
	{"one call, silent, 60 s deadline", within(time.Minute, oneCall), silent, 1 << (services + 1), false}, // each hop races one copy,
	{"one call, two 503s", oneCall, failsFor(2), 3, true},
	{"50 calls/s, 503", traffic, unavailable, 1.2, false},
	{"50 calls/s, refused", traffic, refused, 1.2, false},
	{"50 calls/s, silent, 60 s deadline", within(time.Minute, traffic), silent, 1.2, false},
}

func seeds() uint64 {
	if *full {
		return 10
	}
	return 1
}

func TestOneCallThatIsNotRaced(t *testing.T) {
	patient := ours
	patient.New = func(next http.RoundTripper, rand func() float64) http.RoundTripper {
		return httpx.NewTransport(next, httpx.WithRetry(retry.WithRand(rand)), httpx.WithStallTimeout(0))
	}
	for seed := range seeds() {
		for _, bottom := range []Bottom{unavailable, refused} {
			tu.Equal(t, "requests at the bottom", Simulate(t, patient, oneCall, bottom, seed).Requests, 4)
		}
	}
}

func TestOurRetriesDoNotMultiply(t *testing.T) {
	for _, tt := range trials {
		t.Run(tt.name, func(t *testing.T) {
			var loads []string
			var slowest time.Duration
			for seed := range seeds() {
				r := Simulate(t, ours, tt.calls, tt.bottom, seed)
				loads, slowest = append(loads, fmt.Sprintf("%.3g", r.Load())), max(slowest, r.Slowest)
				tu.Between(t, "requests at the bottom for each call", r.Load(), 1, tt.most)
				tu.Equal(t, "success", r.Succeeded == r.Calls, tt.succeeds)
			}
			t.Logf("load by seed: %s; slowest call %.1f s", strings.Join(loads, " "), slowest.Seconds())
		})
	}
}

// This also shows that the simulation can see retries multiply.
func TestOtherStacks(t *testing.T) {
	for _, stack := range others {
		t.Run(stack.Name, func(t *testing.T) {
			tu.Between(t, "requests for one call", Simulate(t, stack, oneCall, unavailable, 0).Requests, 14, 256)
			for _, tt := range trials {
				if *full {
					r := Simulate(t, stack, tt.calls, tt.bottom, 0)
					t.Logf("%s: load %.3g; slowest call %.1f s; %d succeeded", tt.name, r.Load(), r.Slowest.Seconds(), r.Succeeded)
				}
			}
		})
	}
}
