package fleet_test

import (
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/retrykit/retrykit/docs/recipes/fleet"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// The local pause still honours hints while Redis is down.
func ExampleNew() {
	limit := fleet.New(redis.Options{Addr: "localhost:6379"}, fleet.Config{Name: "stock", Interval: 20 * time.Millisecond})
	defer limit.Close()
	client := httpx.NewClient(httpx.WithRetry(retry.WithPolicy(policy.NewPause(), limit)))
	defer client.CloseIdleConnections()
}
