// Crawler fetches pages from a healthy, a dead and a rate-limiting host through
// one client, with a pause, a breaker and a budget for each host. The hosts are
// simulated in memory.
//
//	go run ./docs/examples/crawler
package main

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

const pagesPerHost, workers = 100, 16

var hosts = []string{"healthy.test", "dead.test", "limited.test"}

func main() {
	web := newWeb()
	fetched := crawl(web)
	for _, host := range hosts {
		fmt.Printf("%-12s  %3d of %d pages, in %3d requests\n", host, fetched[host], pagesPerHost, web.requests[host])
	}
	fmt.Printf("%d bans, and %d requests sent during one\n", web.bans, web.violations)
}

// crawl returns how many pages it got from each host.
func crawl(next http.RoundTripper) map[string]int {
	client := &http.Client{Transport: httpx.NewTransport(next,
		httpx.WithRetry(retry.WithMaxElapsed(time.Minute)),
		httpx.WithHostPolicies(func(string) []policy.Policy {
			return []policy.Policy{policy.NewPause(), policy.NewBreaker(), policy.NewBudget()}
		}),
	)}
	var mu sync.Mutex
	fetched := map[string]int{}
	var group errgroup.Group
	group.SetLimit(workers)
	for page := range pagesPerHost {
		for _, host := range hosts {
			group.Go(func() error {
				if get(client, fmt.Sprintf("http://%s/%d", host, page)) {
					mu.Lock()
					defer mu.Unlock()
					fetched[host]++
				}
				return nil // one page's failure does not end the crawl
			})
		}
	}
	_ = group.Wait()
	return fetched
}

func get(client *http.Client, url string) bool {
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
