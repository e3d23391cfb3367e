// This program calls a flaky server of its own through two clients, and prints
// the metrics that Prometheus would scrape.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/promretry"
)

func newClient(registry prometheus.Registerer, name string) *http.Client {
	metrics, err := promretry.New(registry)
	if err != nil {
		log.Panic(err)
	}
	transport := httpx.NewTransport(nil, httpx.WithRetry(metrics.Option(), retry.WithName(name)))
	metrics.Watch(name, transport)
	return &http.Client{Transport: transport}
}

func main() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()

	registry := prometheus.NewRegistry()
	for _, name := range []string{"stock", "prices"} {
		resp, err := newClient(registry, name).Get(server.URL)
		if err != nil {
			log.Panic(err)
		}
		resp.Body.Close()
	}

	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	fmt.Print(page.Body)
}
