package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/retrykit/retrykit/httpx"
)

// memory is the bare RoundTripper. It takes a request's body 32 KiB at a time,
// as net/http does.
type memory struct {
	reply   []byte
	header  http.Header
	scratch [32 << 10]byte
}

func newMemory(reply string) *memory {
	return &memory{reply: []byte(reply), header: http.Header{"Content-Type": {"application/json"}, "Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}}}
}

type replyBody struct{ bytes.Reader }

func (*replyBody) Close() error { return nil }

func (m *memory) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		if err := m.consume(req.Body); err != nil {
			return nil, err
		}
	}
	body := &replyBody{}
	body.Reset(m.reply)
	return &http.Response{StatusCode: 200, Header: m.header, ContentLength: int64(len(m.reply)), Body: body, Request: req}, nil
}

// consume reads a body and closes it.
func (m *memory) consume(body io.ReadCloser) error {
	defer body.Close()
	for {
		if _, err := body.Read(m.scratch[:]); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func retryable(next http.RoundTripper, within time.Duration) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.HTTPClient, c.Logger = &http.Client{Transport: next, Timeout: within}, nil
	return c
}

// A sender is a library's way to send a request.
type sender struct {
	name string
	send func(*http.Request) (*http.Response, error)
}

// transports returns each library as a RoundTripper. With a timeout, retrykit
// has its default of 10 s without progress, and the peers 10 s in all.
func transports(m *memory, timed bool, opts ...httpx.Option) []sender {
	retries := failsafehttp.NewRetryPolicyBuilder().Build()
	if timed {
		return []sender{
			{"bare", m.RoundTrip}, {"retrykit", httpx.NewTransport(m, opts...).RoundTrip},
			{"retryablehttp", (&retryablehttp.RoundTripper{Client: retryable(m, limit)}).RoundTrip},
			{"failsafe", failsafehttp.NewRoundTripper(m, retries, timeout.New[*http.Response](limit)).RoundTrip},
		}
	}
	return []sender{
		{"bare", m.RoundTrip}, {"retrykit", httpx.NewTransport(m, append(opts, httpx.WithStallTimeout(0))...).RoundTrip},
		{"retryablehttp", (&retryablehttp.RoundTripper{Client: retryable(m, 0)}).RoundTrip},
		{"failsafe", failsafehttp.NewRoundTripper(m, retries).RoundTrip},
	}
}

func exchange(b *testing.B, m *memory, senders []sender, next func() *http.Request) {
	for _, s := range senders {
		serial(b, lib{s.name, func() error {
			resp, err := s.send(next())
			if err != nil {
				return err
			}
			return m.consume(resp.Body)
		}})
	}
}

func newRequest(ctx context.Context, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer token")
	return req
}

// gets cycles through a GET to each of n hosts.
func gets(ctx context.Context, n int) func() *http.Request {
	reqs, i := make([]*http.Request, n), 0
	for i := range reqs {
		reqs[i] = newRequest(ctx, "GET", fmt.Sprintf("https://host%d.example.test/items", i), nil)
	}
	return func() *http.Request { i++; return reqs[i%n] }
}

// payload is every upload's, so that no library gets memory that is quicker to read.
var payload = bytes.Repeat([]byte("x"), 10e6)

// uploads returns the same request again and again, with a fresh body.
func uploads(ctx context.Context, method string, size int, oneShot bool, key string) func() *http.Request {
	req := newRequest(ctx, method, "https://example.test/items", bytes.NewReader(payload[:size]))
	open := req.GetBody
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	return func() *http.Request {
		fresh := *req
		if fresh.Body, _ = open(); oneShot {
			fresh.Body, fresh.GetBody, fresh.ContentLength = struct{ io.ReadCloser }{fresh.Body}, nil, 0
		}
		return &fresh
	}
}

func BenchmarkHTTP(b *testing.B) {
	ctx, m, tagged := b.Context(), newMemory("{}"), newMemory("{}")
	tagged.header.Set("ETag", `"1"`)
	for _, row := range []struct {
		name    string
		senders []sender
		next    func() *http.Request
	}{
		{"Get", transports(m, true), gets(ctx, 1)},
		{"GetNoTimeout", transports(m, false), gets(ctx, 1)},
		{"Put1MiB", transports(m, true), uploads(ctx, "PUT", 1<<20, false, "")},
		{"Put100B", transports(m, true), uploads(ctx, "PUT", 100, false, "")},
		{"Get10000Hosts", transports(m, true), gets(ctx, 10_000)},
		{"GetResumable", transports(tagged, true), gets(ctx, 1)},
		{"GetHedged", transports(m, true, httpx.WithHedge(limit))[:2], gets(ctx, 1)},
		{"Post", transports(m, true), uploads(ctx, "POST", 100, false, "")},
		{"PostOwnKey", transports(m, true), uploads(ctx, "POST", 100, false, "key")},
		{"PostGeneratedKey", transports(m, true, httpx.WithIdempotencyKeys()), uploads(ctx, "POST", 100, false, "")},
		{"OneShot100B", transports(m, true), uploads(ctx, "PUT", 100, true, "")},
		{"OneShot50KB", transports(m, true), uploads(ctx, "PUT", 50_000, true, "")},
		{"OneShot10MB", transports(m, true), uploads(ctx, "PUT", 10e6, true, "")},
	} {
		b.Run(row.name, func(b *testing.B) { exchange(b, m, row.senders, row.next) })
	}
}

// go-retryablehttp's own client wraps an http.Client, where ours sits inside
// one. Here that client's cost is in the baseline for both, and the peer is
// given a body in its own way, which needs no copy.
func BenchmarkClient(b *testing.B) {
	ctx := b.Context()
	for _, row := range []struct {
		name   string
		within time.Duration
		next   func() *http.Request
	}{
		{"Get", limit, gets(ctx, 1)},
		{"GetNoTimeout", 0, gets(ctx, 1)},
		{"Put1MiB", limit, uploads(ctx, "PUT", 1<<20, false, "")},
	} {
		m := newMemory("{}")
		peer, ours := retryable(m, row.within), httpx.NewTransport(m, httpx.WithStallTimeout(row.within))
		native := func(req *http.Request) (*http.Response, error) {
			own := &retryablehttp.Request{Request: req}
			if req.Body != nil {
				if err := own.SetBody(payload[:req.ContentLength]); err != nil {
					return nil, err
				}
			}
			return peer.Do(own)
		}
		b.Run(row.name, func(b *testing.B) {
			exchange(b, m, []sender{
				{"bare", (&http.Client{Transport: m}).Do}, {"retrykit", (&http.Client{Transport: ours}).Do}, {"retryablehttp", native},
			}, row.next)
		})
	}
}

func BenchmarkJSON(b *testing.B) {
	type item struct {
		ID   int
		Name string
	}
	for _, n := range []int{1, 10_000} {
		m := newMemory("[" + strings.Repeat(`{"id":1,"name":"widget"},`, n-1) + `{"id":2}]`)
		req, ours := gets(b.Context(), 1)(), &http.Client{Transport: httpx.NewTransport(m)}
		byHand := func(c *http.Client) func() error {
			return func() error {
				resp, err := c.Do(req)
				if err != nil {
					return err
				}
				defer resp.Body.Close()
				return json.NewDecoder(resp.Body).Decode(new([]item))
			}
		}
		b.Run(fmt.Sprint(n, "Items"), func(b *testing.B) {
			serial(b, lib{"retrykit", func() error { _, err := httpx.JSON[[]item](ours, req); return err }},
				lib{"retryablehttp", byHand(retryable(m, limit).StandardClient())})
		})
	}
}
