package httpx_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestARefusalClearsNoDoubtAboutAnEarlierAttempt(t *testing.T) {
	refuse := ht.Reply(400, "no")
	for name, tt := range map[string]struct {
		server  script
		unknown bool
	}{
		"at once":            {script{refuse}, false},
		"after a 503":        {script{ht.Unavailable, refuse}, true},
		"after a lost reply": {script{ht.Abort, refuse}, true},
		"after a redirect":   {script{ht.Reply(303, "", "Location", "/receipt"), refuse}, true},
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				s := ht.Piped(t, p, tt.server...)
				_, err := httpx.JSON[int](client(s.Transport, every(sec)), post(t.Context(), s.URL, "Idempotency-Key", "k"))
				if status, ok := errors.AsType[*httpx.StatusError](err); !ok || status.StatusCode != 400 {
					t.Errorf("got %v, want status 400", err)
				}
				tu.Equal(t, "outcome unknown", errors.Is(err, httpx.ErrOutcomeUnknown), tt.unknown)
			})
		})
	}
}

// An inner layer can send again a request that has GetBody, or no body. That
// its last try was turned away unread then says nothing of its first.
func TestARefusedStreamProvesNothingOfARequestThatCouldBeReplayed(t *testing.T) {
	for name, data := range map[string]io.Reader{"GetBody": strings.NewReader("charge"), "no body": nil} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				primary, standby := ht.Piped(t, ht.HTTP2, ht.Abort), ht.Piped(t, ht.HTTP2, refusedStream)
				failover := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
					_, err := primary.Transport.RoundTrip(req)
					tu.IsNot(t, err, nil)
					again := req.Clone(req.Context())
					again.Body, again.GetBody = io.NopCloser(strings.NewReader("charge")), nil
					return standby.Transport.RoundTrip(again)
				})
				c := client(failover, httpx.WithRetry(retry.WithMaxAttempts(1)))
				_, err := send(c, request(t.Context(), "POST", primary.URL, data, "Idempotency-Key", "k"))
				tu.Is(t, err, httpx.ErrOutcomeUnknown)
				tu.Equal(t, "deliveries", []int{primary.Count(), standby.Count()}, []int{1, 1})
			})
		})
	}
}
