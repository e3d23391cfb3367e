package main

import (
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/testutil"
)

// In a bubble the provider's seconds can be whole ones, so the 90 s reply
// outlasts the transport's own thresholds.
func TestOneGenerationForEachCall(t *testing.T) {
	httpxtest.InBubbles(t, func(t *testing.T, p httpxtest.Protocol) {
		api, began := &provider{second: time.Second}, time.Now()
		server := httpxtest.Piped(t, p, api.ServeHTTP)
		testutil.Equal(t, "report", demonstrate(api, server.Transport, server.URL), []string{
			`429, then 529: "Hello, world", done; 3 request(s), 1 generation(s)`,
			`a 90 s reply: "Hello, world", done; 1 request(s), 1 generation(s)`,
			`a lost reply: "", outcome unknown; 1 request(s), 1 generation(s)`,
			`429, then 529: "Hello, world", done; 3 request(s), 1 generation(s)`,
			`a stream that goes quiet: "Hello", timed out; 1 request(s), 1 generation(s)`,
		})
		const waits = (20 + 90 + 20 + 30) * time.Second // for two resets, the reply and the idle timeout
		testutil.Between(t, "time", time.Since(began), waits, waits+20*time.Second)
	})
}
