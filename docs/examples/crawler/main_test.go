package main

import (
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/internal/testutil"
)

func TestCrawl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		web := newWeb()
		testutil.Equal(t, "pages", crawl(web), map[string]int{"healthy.test": pagesPerHost, "limited.test": pagesPerHost})
		testutil.Equal(t, "bans", web.bans, 3)
		testutil.Equal(t, "requests during a known ban", web.violations, 0)
		testutil.Between(t, "requests to the dead host", web.requests["dead.test"], 5, workers+5)
	})
}
