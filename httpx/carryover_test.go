package httpx_test

import (
	"testing"
	"testing/synctest"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestARefusedCopyLeavesNoCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Late(12*sec, ht.OK), ht.Reply(403, "the link is used up", "Set-Cookie", "session=; Max-Age=0"))
		resp, err := client(s.Transport).Do(get(t, s.URL))
		tu.Is(t, err, nil)
		resp.Body.Close()
		tu.Equal(t, "cookies", resp.Header["Set-Cookie"], nil)
	})
}

func TestAReusedContextCarriesNoAttemptNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Unavailable, ht.OK)
		c := client(s.Transport)
		resp, err := c.Do(get(t, s.URL))
		tu.Is(t, err, nil)
		resp.Body.Close()
		want(t, c, request(resp.Request.Context(), "GET", s.URL, nil), answer{200, 1, "ok"})
	})
}
