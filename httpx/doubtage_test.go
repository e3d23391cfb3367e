package httpx_test

import (
	"testing"
	"testing/synctest"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
)

func TestRefusalsDoNotKeepADoubtAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Unavailable, ht.Reply(412, "the lock is taken"))
		c := client(s.Transport)
		for range 24 * 60 {
			_, _ = send(c, request(t.Context(), "PUT", s.URL+"/lock", nil, "If-None-Match", "*"))
			time.Sleep(time.Minute)
		}
		wantStatus(t, c, request(t.Context(), "PUT", s.URL+"/lock", nil, "If-None-Match", "*"), 412)
	})
}
