package grpcretry_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

func TestRetriesAreNumberedAndLabelled(t *testing.T) {
	eachShape(t, "", func(t *testing.T, call shape) {
		var events []retry.Event
		s := serve(t, nil, unavailable, unavailable, say("ok"))
		text, err := call(s.connect(t, idempotent, record(&events)), metadata.AppendToOutgoingContext(t.Context(), "user", "a"))
		testutil.Is(t, err, nil)
		testutil.Equal(t, "reply", text, "ok")
		testutil.Equal(t, "numbers", s.headers("grpc-previous-rpc-attempts"), [][]string{nil, {"1"}, {"2"}})
		testutil.Equal(t, "the caller's header", s.headers("user"), [][]string{{"a"}, {"a"}, {"a"}})
		testutil.Equal(t, "events", len(events), 3)
		for _, e := range events {
			testutil.Equal(t, "host", e.Host, "passthrough:///service")
			testutil.Equal(t, e.Method, strings.HasPrefix(e.Method, "/grpc.testing.TestService/"), true)
		}
	})
}

func TestCallOptionsTellOfTheLastAttempt(t *testing.T) {
	for name, last := range map[string]step{"success": then(header("b"), say("ok")), "failure": retryInfo(codes.Unavailable, time.Second)} {
		eachShape(t, name, func(t *testing.T, call shape) {
			s := serve(t, nil, then(trailer("n", "1"), unavailable), then(trailer("n", "2"), last))
			var headers, trailers metadata.MD
			var from peer.Peer
			var finishes []codes.Code
			_, err := call(s.connect(t, idempotent, grpcretry.WithRetry(retry.WithMaxAttempts(2))), t.Context(),
				grpc.Header(&headers), grpc.Trailer(&trailers), grpc.Peer(&from), grpc.MaxCallRecvMsgSize(100),
				grpc.OnFinish(func(err error) { finishes = append(finishes, status.Code(err)) }))

			testutil.Equal(t, "trailer", trailers["n"], []string{"2"})
			testutil.Equal(t, "peer", fmt.Sprint(from.Addr), "bufconn")
			testutil.Equal(t, "finishes", finishes, []codes.Code{status.Code(err)})
			if name == "success" {
				testutil.Equal(t, "header", headers["from"], []string{"b"})
				return
			}
			testutil.Is(t, err, retry.ErrExhausted)
			testutil.Equal(t, "status", status.Convert(err).Proto(), status.Convert(last(t.Context(), nil)).Proto(), protocmp.Transform())
		})
	}
}

func TestCodeWhenTheClientEndsTheCall(t *testing.T) {
	gate := func(f func(context.Context) error) retry.Option { return retry.WithPolicy(policy.Gate(f)) }
	for name, tt := range map[string]struct {
		cancelAt, deadline time.Duration
		opt                retry.Option
		err                error
		code               codes.Code
	}{
		"cancelled in a wait":     {backedOff / 2, time.Hour, retry.Option{}, context.Canceled, codes.Canceled},
		"cancelled in an attempt": {time.Second, time.Hour, retry.Option{}, context.Canceled, codes.Canceled},
		"expired":                 {time.Hour, 0, retry.Option{}, context.DeadlineExceeded, codes.DeadlineExceeded},
		"deadline in an attempt":  {time.Hour, time.Second, retry.Option{}, context.DeadlineExceeded, codes.DeadlineExceeded},
		"time limit":              {time.Hour, time.Hour, retry.WithMaxElapsed(time.Second), retry.ErrExhausted, codes.DeadlineExceeded},
		"refused":                 {time.Hour, time.Hour, gate(func(context.Context) error { return policy.ErrOpen }), policy.ErrOpen, codes.Unavailable},
		"time limit in a policy": {time.Hour, time.Hour, retry.Options(retry.WithMaxElapsed(time.Second),
			gate(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })), retry.ErrExhausted, codes.DeadlineExceeded},
		"bad option": {time.Hour, time.Hour, retry.WithMaxAttempts(0), retry.ErrInvalidOption, codes.Internal},
	} {
		eachShape(t, name, func(t *testing.T, call shape) {
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			defer time.AfterFunc(tt.cancelAt, cancel).Stop()
			_, err := call(serve(t, nil, unavailable, sleep(time.Minute)).connect(t, idempotent, steady, grpcretry.WithRetry(tt.opt)), ctx)
			testutil.Is(t, err, tt.err)
			testutil.Equal(t, "code", status.Code(err), tt.code)
		})
	}
}

func TestHungAttemptIsRetried(t *testing.T) {
	eachShape(t, "", func(t *testing.T, call shape) {
		start := time.Now()
		text, err := call(serve(t, nil, sleep(time.Hour), say("ok")).connect(t, idempotent, steady, grpcretry.WithRetry(retry.WithAttemptTimeout(time.Second))), t.Context())
		testutil.Is(t, err, nil)
		testutil.Equal(t, "reply", text, "ok")
		testutil.Equal(t, "took", time.Since(start), time.Second+backedOff)
	})
}

func TestWriteIsResentOnlyIfNeverSent(t *testing.T) {
	for name, call := range map[string]shape{"unary": client.unary, "stream": client.stream, "duplex": client.duplex} {
		synctest.Test(t, func(t *testing.T) {
			s, up := serve(t, nil, say("ok"), unavailable), time.Now().Add(500*ms)
			c := connect(t, "service", grpcretry.New(steady, grpcretry.WithRetry(retry.WithMaxElapsed(time.Minute))),
				grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
					if time.Now().Before(up) {
						return nil, errors.New("connection refused")
					}
					return s.dial(ctx, address)
				}))
			text, err := call(c, t.Context())
			testutil.Is(t, err, nil)
			testutil.Equal(t, name, text, "ok")
			_, err = call(c, t.Context())
			testutil.Equal(t, name, status.Code(err), codes.Unavailable)
			testutil.Equal(t, name, s.calls(), 2)
		})
	}
}

func TestLostCallOptionsProveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, nil, unavailable)
		forgetful := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
			return invoke(ctx, method, req, reply, conn)
		}
		_, err := connect(t, "service", grpcretry.New(), grpc.WithContextDialer(s.dial), grpc.WithChainUnaryInterceptor(forgetful)).unary(t.Context())
		testutil.Is(t, err, retry.ErrUnsafe)
		testutil.Equal(t, "calls", s.calls(), 1)
	})
}

func TestEachTargetHasABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retries := grpcretry.New(idempotent)
		down, flaky := serve(t, nil, unavailable), serve(t, nil, unavailable, unavailable, say("ok"))
		c := connect(t, "down", retries, grpc.WithContextDialer(down.dial))
		start := time.Now()
		var group sync.WaitGroup
		for range 500 {
			group.Go(func() { _, _ = c.unary(t.Context()) })
		}
		group.Wait()
		testutil.Between(t, "retries", down.calls()-500, 10, 11+int(time.Since(start).Seconds()))

		_, err := connect(t, "flaky", retries, grpc.WithContextDialer(flaky.dial)).unary(t.Context())
		testutil.Is(t, err, nil)
		testutil.Equal(t, "targets", slices.Sorted(maps.Keys(maps.Collect(retries.HostPolicies()))), []string{"passthrough:///down", "passthrough:///flaky"})
	})
}

func TestBreakerOfATargetEndsCalls(t *testing.T) {
	eachShape(t, "", func(t *testing.T, call shape) {
		s := serve(t, nil, unavailable)
		c := s.connect(t, idempotent, grpcretry.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{policy.NewBreaker()} }))
		var err error
		for range 10 {
			_, err = call(c, t.Context())
		}
		testutil.Is(t, err, policy.ErrOpen)
		testutil.Equal(t, "calls", s.calls(), 5)
	})
}

func TestTargetsAreBounded(t *testing.T) {
	retries := grpcretry.New(grpcretry.WithHostPolicies(func(string) []policy.Policy { return nil }))
	answer := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	for n := range 10_100 {
		c := connect(t, fmt.Sprint(n), retries)
		testutil.Is(t, retries.Unary(t.Context(), "/s/m", nil, nil, c.conn, answer), nil)
		testutil.Is(t, c.conn.Close(), nil)
	}
	testutil.Equal(t, "targets", len(maps.Collect(retries.HostPolicies())), 10_000)
}

func TestNonsensePanicsNamingTheOption(t *testing.T) {
	for name, build := range map[string]func(){
		`WithIdempotent("shop.Stock/Get")`: func() { grpcretry.WithIdempotent("shop.Stock/Get") },
		`WithIdempotent("/shop.Stock")`:    func() { grpcretry.WithIdempotent("/shop.Stock") },
		`WithIdempotent("/shop.Stock/*")`:  func() { grpcretry.WithIdempotent("/shop.Stock/*") },
		"WithHedge(-1ns)":                  func() { grpcretry.WithHedge(-1) },
		"nil":                              func() { grpcretry.New(nil) },
		"a policy":                         func() { grpcretry.UnaryServer(nil) },
	} {
		if p := fmt.Sprint(testutil.Panic(build)); !strings.Contains(p, name) {
			t.Errorf("panic %q does not name %s", p, name)
		}
	}
}

// A headerTracer names each attempt in its outgoing metadata.
type headerTracer struct{}

func (headerTracer) StartCall(ctx context.Context, _ string) context.Context { return ctx }
func (headerTracer) Observe(context.Context, retry.Event)                    {}
func (headerTracer) StartAttempt(ctx context.Context, a policy.Attempt) (context.Context, func(policy.Result)) {
	return metadata.AppendToOutgoingContext(ctx, "span", fmt.Sprint(a.Number)), func(policy.Result) {}
}

func TestAttemptsCarryATracersValues(t *testing.T) {
	eachShape(t, "", func(t *testing.T, call shape) {
		s := serve(t, nil, unavailable, say("ok"))
		_, err := call(s.connect(t, idempotent, grpcretry.WithRetry(retry.WithTracer(headerTracer{}))), t.Context())
		testutil.Is(t, err, nil)
		testutil.Equal(t, "spans", s.headers("span"), [][]string{{"1"}, {"2"}})
	})
}
