package httpx_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

func ExampleWithPool() {
	blue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "restarting", http.StatusServiceUnavailable)
	}))
	defer blue.Close()
	green := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "green served ", r.URL.Path)
	}))
	defer green.Close()

	replicas := policy.NewPool([]string{blue.URL + "/v2", green.URL + "/v2"})
	client := httpx.NewClient(httpx.WithPool("orders", replicas))
	resp, err := client.Get("http://orders/recent")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Println(string(body))
	// Output: green served /v2/recent
}

func ExampleWithHedgeQuantile() {
	var stuck atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/unlucky" && !stuck.Swap(true) {
			<-r.Context().Done()
		}
		time.Sleep(3 * time.Millisecond)
	}))
	defer server.Close()

	client := httpx.NewClient(httpx.WithHedgeQuantile(0.95), httpx.WithStallTimeout(0))
	status := ""
	for _, path := range append(slices.Repeat([]string{"/"}, 20), "/unlucky") {
		if resp, err := client.Get(server.URL + path); err == nil {
			status = resp.Status
			resp.Body.Close()
		}
	}
	fmt.Println(status, "from a copy, while the original hung")
	// Output: 200 OK from a copy, while the original hung
}

func ExampleWithHostPolicies_limiter() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	client := httpx.NewClient(httpx.WithHostPolicies(func(string) []policy.Policy {
		return []policy.Policy{policy.NewBudget(), policy.NewLimiter()}
	}))
	if resp, err := client.Get(server.URL); err == nil {
		resp.Body.Close()
	}
	for _, policies := range client.Transport.(*httpx.Transport).HostPolicies() {
		fmt.Printf("%+v\n", policies[1].(*policy.Limiter).State())
	}
	// Output: {Limit:20 InFlight:0 Waiting:0 Overloaded:false}
}
