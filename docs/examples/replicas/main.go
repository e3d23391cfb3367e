// Replicas calls a service that has three servers, and stops two of them in
// turn. No call fails.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

func main() {
	var servers []*httptest.Server
	var urls []string
	for range 3 {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer server.Close()
		servers, urls = append(servers, server), append(urls, server.URL)
	}

	replicas := policy.NewPool(urls)
	client := httpx.NewClient(httpx.WithPool("orders", replicas))

	for stopped, server := range servers {
		for range 100 {
			resp, err := client.Get("http://orders/recent")
			if err != nil {
				log.Println(err)
				return
			}
			resp.Body.Close()
		}
		fmt.Printf("100 calls succeeded with %d of 3 servers stopped\n", stopped)
		server.Close()
	}
}
