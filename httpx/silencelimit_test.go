package httpx_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestAStallTimeoutOfAnyLengthRetries(t *testing.T) {
	eachInBubbles(t, map[string]time.Duration{"9m": 9 * time.Minute, "10m": 10 * time.Minute}, func(t *testing.T, p ht.Protocol, d time.Duration) {
		s := ht.Piped(t, p, ht.Hang, ht.OK)
		wantStatus(t, client(s.Transport, httpx.WithStallTimeout(d)), get(t, s.URL), 200)
	})
}

func TestTheIdleTimeoutLeavesOutTheCallersTimeBeforeAResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1,
			ht.Raw("HTTP/1.1 200 OK\r\nEtag: \"1\"\r\nTransfer-Encoding: chunked\r\n\r\nb\r\nhello"),
			file([]byte("hello world"), `"1"`, time.Time{}))
		resp, err := client(s.Transport, httpx.WithIdleTimeout(30*sec)).Do(get(t, s.URL))
		tu.Is(t, err, nil)
		defer resp.Body.Close()
		_, _ = resp.Body.Read(make([]byte, 100))
		time.Sleep(time.Minute)
		rest, err := io.ReadAll(resp.Body)
		tu.Is(t, err, nil)
		tu.Equal(t, "the rest", string(rest), " world")
	})
}
