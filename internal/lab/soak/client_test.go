package soak

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// timeLimit is when the client gives up on a silent server. On a busy machine
// it also ends healthy attempts, which is one more fault and breaks no rule.
const timeLimit = 400 * time.Millisecond

// A timing is how a client deals with a silent server.
type timing string

const (
	stallTimeout   timing = "stall timeout"
	attemptTimeout timing = "attempt timeout"
	hedged         timing = "hedged"
)

var timings = []timing{stallTimeout, attemptTimeout, hedged}

func (t timing) options() []httpx.Option {
	switch t {
	case attemptTimeout:
		return []httpx.Option{httpx.WithRetry(retry.WithAttemptTimeout(timeLimit))}
	case hedged:
		return []httpx.Option{httpx.WithStallTimeout(timeLimit), httpx.WithHedge(timeLimit / 4)}
	}
	return []httpx.Option{httpx.WithStallTimeout(timeLimit)}
}

// An outcome is what the caller was told.
type outcome struct {
	status  int        // 0 if there was no response
	stop    retry.Stop // why the retries for the response ended
	retried bool       // the response came from a later attempt
	resumed bool       // its body was read whole, in several pieces
	failed  bool       // an error came, in place of the response or from its body
	unknown bool       // that error matched httpx.ErrOutcomeUnknown
	changed bool       // or httpx.ErrChanged
	damaged bool       // the body differed from the server's bytes
}

type stopKey struct{}

// noteStop tells a call why its latest retry loop ended.
func noteStop(ctx context.Context, e retry.Event) {
	if e.Stop != retry.Retrying {
		stops := ctx.Value(stopKey{}).(*[]retry.Stop)
		*stops = append(*stops, e.Stop)
	}
}

// A caller makes the plan's calls to one server.
type caller struct {
	plan    plan
	url     string
	clients map[timing]*http.Client // on one pool of connections
	ledger  *ledger
}

func newCaller(s *httptest.Server, proto protocol, p plan, l *ledger, stats *retry.Stats) *caller {
	c := &caller{plan: p, url: s.URL, clients: map[timing]*http.Client{}, ledger: l}
	pool := s.Client().Transport.(*http.Transport)
	pool.MaxIdleConnsPerHost = goroutines
	var dials atomic.Int64
	pool.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if p.dice(aboutDial, int(dials.Add(1)), 0).IntN(8) == 0 {
			l.sighted(proto, refuseDial)
			return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	common := httpx.WithRetry(
		retry.WithBackoff(backoff.FullJitter(backoff.Exponential(2*time.Millisecond, 20*time.Millisecond))),
		retry.WithObserver(stats.Observe),
		retry.WithObserver(noteStop),
	)
	for _, t := range timings {
		c.clients[t] = &http.Client{Transport: httpx.NewTransport(pool, append(t.options(), common)...)}
	}
	return c
}

// do makes one call. ctx outlives it, so a context left attached is a leak.
func (c *caller) do(ctx context.Context, call call) (o outcome) {
	var stops []retry.Stop
	ctx = context.WithValue(ctx, stopKey{}, &stops)
	if call.manner == hurried {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeLimit>>(call.id%12))
		defer cancel()
	}

	resp, err := c.clients[call.timing].Do(c.request(ctx, call))
	loops := len(stops)
	if loops > 0 {
		o.stop = stops[loops-1]
	}
	if err == nil {
		defer resp.Body.Close()
		o.status, o.retried = resp.StatusCode, httpx.Attempt(resp.Request) > 1
		if call.manner != uncurious {
			version, _ := strconv.Atoi(resp.Header.Get(versionHeader)) // a wrong one shows as damage
			var intact bool
			intact, err = verify(resp.Body, c.plan.reply(call, version))
			o.damaged, o.resumed = !intact, err == nil && len(stops) > loops
		}
	}
	o.failed, o.unknown, o.changed = err != nil, errors.Is(err, httpx.ErrOutcomeUnknown), errors.Is(err, httpx.ErrChanged)
	return o
}

func (c *caller) request(ctx context.Context, call call) *http.Request {
	var body io.Reader
	switch call.source {
	case inMemory:
		body = bytes.NewReader(call.upload)
	case reopenable, oneShot, oneShotSized:
		body = newStream(call, c.ledger)
	}
	if call.kind == autoKeyPost {
		ctx = httpx.Override(ctx, httpx.WithIdempotencyKeys())
	}
	id := strconv.Itoa(call.id)
	req, err := http.NewRequestWithContext(ctx, call.kind.method(), c.url+"/"+id, body)
	if err != nil {
		panic(err)
	}
	if call.source != oneShot {
		req.ContentLength = int64(len(call.upload))
	}
	if call.source == reopenable {
		req.GetBody = func() (io.ReadCloser, error) { return newStream(call, c.ledger), nil }
	}
	if call.kind == keyedPost {
		req.Header.Set("Idempotency-Key", id)
	}
	return req
}
