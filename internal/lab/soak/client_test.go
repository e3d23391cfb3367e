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
	defaults       timing = "defaults, on a brisk clock"
	stallTimeout   timing = "stall timeout"
	attemptTimeout timing = "attempt timeout"
	hedged         timing = "hedged"
)

var timings = []timing{defaults, defaults, stallTimeout, attemptTimeout, hedged}

func (t timing) options() []httpx.Option {
	switch t {
	case defaults:
		return []httpx.Option{httpx.WithRetry(retry.WithClock(briskClock{time.Now()}))}
	case attemptTimeout:
		return []httpx.Option{httpx.WithRetry(retry.WithAttemptTimeout(timeLimit))}
	case hedged:
		return []httpx.Option{httpx.WithStallTimeout(timeLimit), httpx.WithHedge(timeLimit / 4)}
	}
	return []httpx.Option{httpx.WithStallTimeout(timeLimit)}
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
		retry.WithObserver(noteEvent),
	)
	for _, t := range timings {
		c.clients[t] = &http.Client{Transport: httpx.NewTransport(pool, append(t.options(), common)...)}
	}
	return c
}

// do makes one call. ctx outlives it, so a context left attached is a leak.
func (c *caller) do(ctx context.Context, call call) (o outcome) {
	var d diary
	ctx = context.WithValue(ctx, diaryKey{}, &d)
	client, limit := *c.clients[call.timing], timeLimit>>(call.id%12)
	switch call.manner {
	case hurried:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	case clientTimeout:
		client.Timeout = limit
	}
	send := c.viaDo
	if call.json {
		send = c.viaJSON
	}
	op := func(ctx context.Context) error {
		o = outcome{runs: o.runs + 1, damaged: o.damaged}
		return send(&client, c.request(ctx, call), call, &d, &o)
	}
	var err error
	if call.enclosed {
		err = retry.Do(ctx, op, enclosingLoop)
	} else {
		err = op(ctx)
	}
	o.classify(call, err)
	_, _, o.provoked = d.read()
	c.ledger.update(call.id, func(e *entry) { e.returned = true })
	return o
}

var enclosingLoop = retry.Options(retry.WithMaxAttempts(3), retry.WithBackoff(backoff.Constant(time.Millisecond)))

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
	switch call.kind {
	case keyedPost:
		req.Header.Set("Idempotency-Key", id)
	case conditionalPut:
		req.Header.Set("If-Match", `"before"`)
	}
	return req
}
