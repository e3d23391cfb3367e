package httpx_test

import (
	"testing"
	"testing/synctest"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestRequestCancelEndsAWaitUnderADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Reply(503, "", "Retry-After", "30"))
		req, signal, began := request(within(t, time.Hour), "GET", s.URL, nil), make(chan struct{}), time.Now()
		req.Cancel = signal //nolint:staticcheck // Deprecated, but net/http honours it.
		time.AfterFunc(sec, func() { close(signal) })
		_, _ = send(client(s.Transport), req)
		tu.Equal(t, "elapsed", time.Since(began), sec)
	})
}
