//go:build unix

package fleet_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/fleet"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func startRedis(t *testing.T, port daemon.TCPPort) *daemon.Server {
	return daemon.Command{
		Path: daemon.Find(t, "redis-server"),
		Args: []string{"--bind", daemon.Host, "--port", port.String(), "--save", ""},
		Dir:  daemon.Dir(t),
	}.Start(t, port)
}

// newRedis starts a server and returns its address.
func newRedis(t *testing.T) string {
	port := daemon.Port(t)
	startRedis(t, port)
	return port.Addr()
}

// join returns a member of a fleet, whose timeout a busy machine cannot reach.
func join(t *testing.T, addr, name string, interval time.Duration) *fleet.Limit {
	limit := fleet.New(redis.Options{Addr: addr}, fleet.Config{Name: name, Interval: interval, Timeout: time.Minute})
	t.Cleanup(func() { _ = limit.Close() })
	return limit
}

func call(ctx context.Context, limit *fleet.Limit, opts ...retry.Option) error {
	return retry.Do(ctx, func(context.Context) error { return nil }, retry.WithPolicy(limit), retry.Options(opts...))
}

// hint tells a member that one of its attempts was asked to wait for d.
func hint(t *testing.T, limit *fleet.Limit, d time.Duration) {
	limit.Report(t.Context(), policy.Attempt{Clock: clock.Real()}, 0, policy.Result{RetryAfter: d})
}

// Redis keeps real time, which passes during a test. Waits in the tests are
// multiples of 20 s, so that a wrong one is told apart from a slow machine.
var roughly = cmp.Comparer(func(a, b time.Duration) bool { return (a - b).Abs() < 10*time.Second })

func TestTurnsAreSpacedAcrossMembers(t *testing.T) {
	addr := newRedis(t)
	wait := func(name string, opts ...retry.Option) (time.Duration, error) {
		fake := clock.NewAuto()
		start := fake.Now()
		err := call(t.Context(), join(t, addr, name, 20*time.Second), retry.WithClock(fake), retry.Options(opts...))
		return fake.Now().Sub(start), err
	}
	for _, step := range []struct {
		about, name string
		option      retry.Option
		wait        time.Duration
		err         error
	}{
		{"first", "api", retry.Option{}, 0, nil},
		{"second", "api", retry.Option{}, 20 * time.Second, nil},
		{"in a hurry", "api", retry.WithMaxElapsed(time.Second), 0, fleet.ErrNoTurn},
		{"third, as the last booked nothing", "api", retry.Option{}, 40 * time.Second, nil},
		{"fourth", "api", retry.Option{}, 60 * time.Second, nil},
		{"the queue is full", "api", retry.Option{}, 0, fleet.ErrNoTurn},
		{"another fleet", "other", retry.Option{}, 0, nil},
	} {
		got, err := wait(step.name, step.option)
		rig.ErrorIs(t, err, step.err)
		rig.Equal(t, step.about, step.wait, got, roughly)
	}
}

// The test runs itself in a second process, whose 429 must hold the first back.
func TestHintReachesAnotherProcess(t *testing.T) {
	const variable = "FLEET_TEST_REDIS"
	if addr := os.Getenv(variable); addr != "" {
		limit := join(t, addr, "api", time.Millisecond)
		client := httpx.NewClient(httpx.WithRetry(retry.WithPolicy(limit)),
			httpx.WithClassifier(func(httpx.Exchange) httpx.Verdict { return httpx.Verdict{After: time.Hour} }))
		rig.Expect(t, 429, client, "GET", rig.Serve(t, 429).URL, "")
		return
	}
	addr := newRedis(t)
	limit, hurry := join(t, addr, "api", time.Millisecond), retry.WithMaxElapsed(20*time.Second)
	rig.Must(t, call(t.Context(), limit, hurry))

	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	other.Env = append(os.Environ(), variable+"="+addr, "GORACE=atexit_sleep_ms=0")
	if output, err := other.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	rig.ErrorIs(t, call(t.Context(), limit, hurry), fleet.ErrNoTurn)
}

// A napper is a clock that calls nap in place of sleeping.
type napper struct {
	clock.Clock
	nap func(time.Duration) error
}

func (n napper) Sleep(_ context.Context, d time.Duration) error { return n.nap(d) }

func TestPauseHoldsBackACallThatHasItsTurn(t *testing.T) {
	addr := newRedis(t)
	a, b := join(t, addr, "api", 20*time.Second), join(t, addr, "api", 20*time.Second)
	admin := redis.NewClient(&redis.Options{Addr: addr})
	defer admin.Close()
	rig.Must(t, call(t.Context(), a))

	var waits []time.Duration
	rig.Must(t, call(t.Context(), b, retry.WithClock(napper{clock.NewFake(), func(d time.Duration) error {
		switch waits = append(waits, d); len(waits) {
		case 1:
			hint(t, a, time.Hour)   // held to a minute
			hint(t, a, time.Second) // shortens nothing
			return nil
		case 2:
			return admin.FlushAll(t.Context()).Err() // as if the minute had passed
		}
		return errors.New("too many waits")
	}})))

	rig.Equal(t, "waits", []time.Duration{20 * time.Second, time.Minute}, waits, roughly)
}

func TestCallsFlowWhileRedisIsDown(t *testing.T) {
	for name, fail := range map[string]func(*daemon.Server){
		"gone": func(s *daemon.Server) { s.Stop(os.Kill) },
		"hung": func(s *daemon.Server) { s.Signal(syscall.SIGSTOP) },
	} {
		t.Run(name, func(t *testing.T) {
			port := daemon.Port(t)
			server := startRedis(t, port)
			defer server.Stop(os.Kill)
			fail(server)
			var dials atomic.Int32
			limit := fleet.New(redis.Options{Addr: port.Addr(), ReadTimeout: -1, Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
				dials.Add(1)
				return new(net.Dialer).DialContext(ctx, network, addr)
			}}, fleet.Config{Name: "api", Interval: time.Hour})
			defer limit.Close()
			defer time.AfterFunc(20*time.Second, func() { _ = limit.Close() }).Stop() // frees a request that nothing else ends
			fake := clock.NewFake()

			// A caller that gives up before Redis times out still opens the breaker.
			impatient, cancel := context.WithCancel(t.Context())
			cancel()
			_, err := limit.Admit(impatient, policy.Attempt{Clock: fake})
			rig.Must(t, err)
			rig.Equal(t, "dials at first", 1, dials.Load())
			for range 50 {
				rig.Must(t, call(t.Context(), limit, retry.WithClock(fake)))
			}
			rig.Equal(t, "dials after 50 more calls", 1, dials.Load())

			server.Stop(os.Kill)
			startRedis(t, port).Await("limit calls again", func() bool {
				fake.Advance(5 * time.Second)
				return errors.Is(call(t.Context(), limit, retry.WithClock(fake)), fleet.ErrNoTurn)
			})
		})
	}
}
