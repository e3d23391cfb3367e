package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

var replySizes = []struct {
	name  string
	bytes int
}{{"100B", 100}, {"1MiB", 1 << 20}}

// The baseline is the same client's own Do.
func BenchmarkDo(b *testing.B) {
	for _, size := range replySizes {
		m := newMemory(strings.Repeat("x", size.bytes))
		ours := httpx.NewTransport(m)
		for i, transport := range []http.RoundTripper{ours, struct{ http.RoundTripper }{ours}} {
			client := &http.Client{Transport: transport}
			b.Run(size.name+[]string{"", "BehindALayer"}[i], func(b *testing.B) {
				exchange(b, m, []sender{
					{"bare", client.Do},
					{"retrykit", func(req *http.Request) (*http.Response, error) { return httpx.Do(client, req) }},
				}, gets(b.Context(), 1))
			})
		}
	}
}

// The baseline is a transport with no rules.
func BenchmarkWhen(b *testing.B) {
	for _, row := range []struct {
		name            string
		rules, matching int
	}{{"1Rule", 1, 1}, {"100Rules", 100, 1}, {"100RulesAllMatching", 100, 100}} {
		var opts []httpx.Option
		for i := range row.rules {
			path := fmt.Sprint("/route", i)
			if i >= row.rules-row.matching {
				path = "/items"
			}
			opts = append(opts, httpx.When(func(r *http.Request) bool { return r.URL.Path == path }, httpx.WithResendOn(429)))
		}
		m := newMemory("{}")
		b.Run(row.name, func(b *testing.B) {
			exchange(b, m, []sender{{"bare", httpx.NewTransport(m).RoundTrip}, {"retrykit", httpx.NewTransport(m, opts...).RoundTrip}}, gets(b.Context(), 1))
		})
	}
}

// A sink is a ResponseWriter that copies what it is given, as a connection's buffer does.
type sink struct {
	header  http.Header
	scratch [4 << 10]byte
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(int)             {}
func (s *sink) Write(p []byte) (int, error) { return copy(s.scratch[:], p), nil }

// The baseline is the handler that is wrapped, which writes 4 KiB at a time.
func BenchmarkHandler(b *testing.B) {
	for _, size := range replySizes {
		w, req := &sink{header: http.Header{}}, gets(b.Context(), 1)()
		next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for chunk := range slices.Chunk(payload[:size.bytes], 4<<10) {
				_, _ = w.Write(chunk)
			}
		})
		serving := func(name string, h http.Handler) lib {
			return lib{name, func() error { h.ServeHTTP(w, req); return nil }}
		}
		b.Run(size.name, func(b *testing.B) { serial(b, serving("bare", next), serving("retrykit", httpx.NewHandler(next))) })
		b.Run(size.name+"Shedding", func(b *testing.B) {
			serial(b, serving("bare", next), serving("retrykit", httpx.NewHandler(next, policy.NewLimiter())))
		})
	}
}
