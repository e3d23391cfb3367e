package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

// io.Copy gives these 8 KiB at a time, and 32 KiB as it gives a file.
var smallReads, largeReads io.Writer = io.Discard, struct{ io.Writer }{io.Discard}

// loopback returns GETs of a real server, by plain net/http and by retrykit.
func loopback(b *testing.B, p httpxtest.Protocol, handler http.HandlerFunc, sink io.Writer, opts ...httpx.Option) []lib {
	server := httptest.NewUnstartedServer(handler)
	var protocols http.Protocols
	protocols.SetHTTP1(p == httpxtest.HTTP1)
	protocols.SetUnencryptedHTTP2(p == httpxtest.HTTP2)
	server.Config.Protocols = &protocols
	server.Start()
	sockets := &http.Transport{Protocols: &protocols, MaxIdleConnsPerHost: 64}
	b.Cleanup(server.Close)
	b.Cleanup(sockets.CloseIdleConnections)
	req := newRequest(b.Context(), "GET", server.URL, nil)
	get := func(transport http.RoundTripper) func() error {
		client := &http.Client{Transport: transport}
		return func() error {
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			_, err = io.Copy(sink, resp.Body)
			return err
		}
	}
	return []lib{{"retrykit", get(httpx.NewTransport(sockets, opts...))}, {"nethttp", get(sockets)}}
}

func BenchmarkLoopback(b *testing.B) {
	data := make([]byte, 100e6)
	file := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "file.bin", time.Time{}, bytes.NewReader(data))
	}
	noWait := httpx.WithRetry(retry.WithBackoff(backoff.Constant(0)))
	for _, p := range []httpxtest.Protocol{httpxtest.HTTP1, httpxtest.HTTP2} {
		b.Run(string(p)+"Get", func(b *testing.B) { parallel(b, loopback(b, p, httpxtest.OK, smallReads)...) })
		b.Run(string(p)+"Download100MB", func(b *testing.B) { serial(b, loopback(b, p, file, largeReads)...) })
		b.Run(string(p)+"Download100MBSmallReads", func(b *testing.B) { serial(b, loopback(b, p, file, smallReads)...) })
		b.Run(string(p)+"Resumed100MB", func(b *testing.B) {
			serial(b, loopback(b, p, httpxtest.CutAfter(10e6, file, httpxtest.Abort), largeReads, noWait)[0])
		})
	}
}
