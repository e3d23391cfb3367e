package servers

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// persistent lets a call outlast an outage, however slow the machine is.
var persistent = httpx.WithRetry(retry.WithMaxElapsed(time.Minute))

// noResponse stands for the status of an attempt that ended in an error.
const noResponse = 0

// An attempt is one request that httpx made.
type attempt struct {
	req    *http.Request
	status int
	err    error
}

// A client is httpx with short waits, and a record of its attempts.
type client struct {
	*http.Client
	pool *http.Transport

	mu  sync.Mutex
	log []attempt
}

func newClient(t *testing.T, pool *http.Transport, opts ...httpx.Option) *client {
	t.Cleanup(pool.CloseIdleConnections)
	quick := httpx.WithRetry(retry.WithBackoff(backoff.FullJitter(backoff.Exponential(2*time.Millisecond, 50*time.Millisecond))))
	c := &client{pool: pool}
	c.Client = &http.Client{Transport: httpx.NewTransport(c, append([]httpx.Option{quick}, opts...)...)}
	return c
}

func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.pool.RoundTrip(req)
	a := attempt{req: req, err: err}
	if err == nil {
		a.status = resp.StatusCode
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log = append(c.log, a)
	return resp, err
}

func (c *client) attempts() []attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.log)
}

// statuses returns the status of each attempt so far.
func (c *client) statuses() []int {
	var statuses []int
	for _, a := range c.attempts() {
		statuses = append(statuses, a.status)
	}
	return statuses
}

// open returns the response to req, or ends the test.
func (c *client) open(t *testing.T, req *http.Request) *http.Response {
	t.Helper()
	resp, err := c.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp
}

// fetch returns the status and body that answer req, as far as they came.
func (c *client) fetch(req *http.Request) (status int, body []byte, err error) {
	resp, err := c.Do(req)
	if err != nil {
		return noResponse, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// mustFetch returns the whole body that answers req, or ends the test.
func (c *client) mustFetch(t *testing.T, req *http.Request) []byte {
	t.Helper()
	_, body, err := c.fetch(req)
	if err != nil {
		t.Fatalf("after %d bytes and attempts %v: %v", len(body), c.statuses(), err)
	}
	return body
}

// An ending is the class of a call's error.
type ending string

const (
	fine           ending = "no error"
	outcomeUnknown ending = "ErrOutcomeUnknown"
	changed        ending = "ErrChanged"
	cutShort       ending = "cut short"
	exhausted      ending = "ErrExhausted"
)

func endingOf(err error) ending {
	switch {
	case err == nil:
		return fine
	case errors.Is(err, httpx.ErrOutcomeUnknown):
		return outcomeUnknown
	case errors.Is(err, httpx.ErrChanged):
		return changed
	case errors.Is(err, retry.ErrExhausted):
		return exhausted
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return cutShort // a peer that closes with bytes unread sends a reset
	}
	return ending(err.Error())
}

// noise returns n hexadecimal digits, which gzip shrinks by about half.
func noise(seed byte, n int) []byte {
	data := make([]byte, (n+1)/2)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return fmt.Appendf(nil, "%x", data)[:n]
}

// digest stands for a body in a diff.
func digest(body []byte) string {
	return fmt.Sprintf("%d bytes, SHA-256 %.6x", len(body), sha256.Sum256(body))
}
