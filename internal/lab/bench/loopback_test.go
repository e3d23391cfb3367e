package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/sync/errgroup"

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
		return func() error { return download(client, req, sink) }
	}
	return []lib{{"retrykit", get(httpx.NewTransport(sockets, opts...))}, {"nethttp", get(sockets)}}
}

func BenchmarkLoopback(b *testing.B) {
	data := make([]byte, 100e6)
	file := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "file.bin", time.Time{}, bytes.NewReader(data))
	}
	// With no validator, the bytes are hashed in case they have to be fetched again.
	untagged := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "file.bin", time.Time{}, bytes.NewReader(data))
	}
	noWait := httpx.WithRetry(retry.WithBackoff(backoff.Constant(0)))
	for _, p := range []httpxtest.Protocol{httpxtest.HTTP1, httpxtest.HTTP2} {
		b.Run(string(p)+"Get", func(b *testing.B) { parallel(b, loopback(b, p, httpxtest.OK, smallReads)...) })
		b.Run(string(p)+"Download100MB", func(b *testing.B) { serial(b, loopback(b, p, file, largeReads)...) })
		b.Run(string(p)+"Download100MBSmallReads", func(b *testing.B) { serial(b, loopback(b, p, file, smallReads)...) })
		b.Run(string(p)+"Download100MBHashed", func(b *testing.B) { serial(b, loopback(b, p, untagged, largeReads)...) })
		b.Run(string(p)+"Refetched100MB", func(b *testing.B) {
			var requests atomic.Int32
			serial(b, loopback(b, p, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1)%2 == 0 {
					untagged(w, r)
				} else {
					httpxtest.CutAfter(50e6, untagged, httpxtest.Abort)(w, r)
				}
			}, largeReads, noWait, httpx.WithHostPolicies(nil))[0])
		})
		b.Run(string(p)+"Resumed100MB", func(b *testing.B) {
			serial(b, loopback(b, p, httpxtest.CutAfter(10e6, file, httpxtest.Abort), largeReads, noWait)[0])
		})
	}
}

// One operation is 32 HTTPS GETs at once, over HTTP/1.1. Each client has its own
// defaults, and is told only to trust the server.
func BenchmarkRoundsOf32(b *testing.B) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(httpxtest.OK))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // of handshakes that a client no longer needed
	server.StartTLS()
	b.Cleanup(server.Close)
	trust := server.Client().Transport.(*http.Transport).TLSClientConfig

	stock := http.DefaultTransport
	trusting := stock.(*http.Transport).Clone()
	http.DefaultTransport, trusting.TLSClientConfig = trusting, trust.Clone()
	b.Cleanup(func() { http.DefaultTransport = stock })
	peer := retryablehttp.NewClient()
	peer.Logger, peer.HTTPClient.Transport.(*http.Transport).TLSClientConfig = nil, trust.Clone()

	round := func(client *http.Client) func() error {
		b.Cleanup(client.CloseIdleConnections)
		return func() error {
			var gets errgroup.Group
			for range 32 {
				gets.Go(func() error { return download(client, newRequest(b.Context(), "GET", server.URL, nil), smallReads) })
			}
			return gets.Wait()
		}
	}
	serial(b, lib{"retrykit", round(httpx.NewClient())}, lib{"nethttp", round(&http.Client{})}, lib{"retryablehttp", round(peer.StandardClient())})
}

func download(client *http.Client, req *http.Request, sink io.Writer) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(sink, resp.Body)
	return err
}
