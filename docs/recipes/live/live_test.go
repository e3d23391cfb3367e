package live_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/live"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleSettings() {
	var settings live.Settings
	for _, text := range []string{"attempts=6", "attempts=1", "attempts=none", ""} {
		if err := settings.Set(text); err != nil {
			fmt.Println(err)
		}
		attempts := 0
		load := func(context.Context) error { attempts++; return errors.New("down") }
		_ = retry.Do(context.Background(), load, retry.WithClock(clock.NewAuto()), settings.Option())
		fmt.Printf("%q: %d\n", settings.String(), attempts)
	}
	// Output:
	// "attempts=6": 6
	// "attempts=1": 1
	// retry: invalid option: "attempts=none": want a positive whole number, or forever
	// "attempts=1": 1
	// "": 4
}

func TestTransportKeepsItsPoliciesThroughAChange(t *testing.T) {
	server := rig.Serve(t, 503)
	transport := httpx.NewTransport(nil, rig.Instant(), httpx.WithRetry(retry.WithMaxAttempts(3)),
		httpx.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{policy.NewBreaker()} }))
	var settings live.Settings
	client := &http.Client{Transport: settings.Transport(transport)}
	defer client.CloseIdleConnections()

	rig.Expect(t, 503, client, "GET", server.URL, "")
	rig.Equal(t, "requests under the program's settings", 3, len(server.Requests()))

	rig.Must(t, settings.Set("attempts=1"))
	rig.Expect(t, 503, client, "GET", server.URL, "")
	rig.Equal(t, "with retries off", 4, len(server.Requests()))

	rig.Must(t, settings.Set(""))
	rig.Expect(t, 503, client, "GET", server.URL, "")
	rig.Equal(t, "when the fifth failure has opened the breaker", 5, len(server.Requests()))
}

func TestCallInProgressKeepsItsSettings(t *testing.T) {
	var settings live.Settings
	attempts := 0
	_ = retry.Do(t.Context(), func(context.Context) error {
		attempts++
		rig.Must(t, settings.Set("attempts=1"))
		return errors.New("down")
	}, retry.WithClock(clock.NewAuto()), settings.Option())
	rig.Equal(t, "attempts", 4, attempts)
}
