package httpx_test

import (
	"net/http"
	"testing"
	"testing/synctest"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestOneBrokenPathDoesNotEmptyThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, byPath(map[string]http.HandlerFunc{"/broken": ht.Reply(500, "bug"), "/": ht.Late(10*ms, ht.OK)}))
		s.Transport.MaxIdleConnsPerHost = 100
		c := client(s.Transport, every(100*ms))
		getAtOnce(t.Context(), c, s.URL, 100)
		before := s.Conns()
		wantStatus(t, c, get(t, s.URL+"/broken"), 500)
		getAtOnce(t.Context(), c, s.URL, 100)
		tu.Between(t, "new connections after 3 retries", s.Conns()-before, 0, 5)
	})
}
