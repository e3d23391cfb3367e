package httpx_test

import (
	"net/http"
	"net/http/cookiejar"
	"slices"
	"testing"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestCookiesOfRetriedResponsesArePassedOn(t *testing.T) {
	set := func(status int, cookie string) http.HandlerFunc { return ht.Reply(status, "{}", "Set-Cookie", cookie) }
	type cookies struct {
		server      script
		header, jar []string
	}
	eachInBubbles(t, map[string]cookies{
		"a 503":                 {script{set(503, "a=1"), found}, []string{"a=1"}, []string{"a=1"}},
		"ahead of its own":      {script{set(503, "a=1"), set(200, "a=2")}, []string{"a=1", "a=2"}, []string{"a=2"}},
		"several, in order":     {script{set(429, "a=1"), ht.Abort, set(500, "b=2"), set(404, "c=3")}, []string{"a=1", "b=2", "c=3"}, []string{"a=1", "b=2", "c=3"}},
		"two in one response":   {script{ht.Reply(503, "", "Set-Cookie", "a=1", "Set-Cookie", "b=2"), found}, []string{"a=1", "b=2"}, []string{"a=1", "b=2"}},
		"when retries run out":  {script{set(503, "a=1"), ht.Unavailable, ht.Unavailable, set(503, "b=2")}, []string{"a=1", "b=2"}, []string{"a=1", "b=2"}},
		"before a redirect":     {script{set(503, "a=1"), ht.Reply(302, "", "Location", "http://other.test/"), found}, nil, []string{"a=1"}},
		"once, with no retries": {script{set(200, "b=2")}, []string{"b=2"}, []string{"b=2"}},
	}, func(t *testing.T, p ht.Protocol, tt cookies) {
		c := client(ht.Piped(t, p, tt.server...).Transport)
		c.Jar, _ = cookiejar.New(nil)
		req := request(within(t, time.Hour), "GET", "http://a.test/", nil)
		resp, err := c.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		var jar []string
		for _, cookie := range c.Jar.Cookies(req.URL) {
			jar = append(jar, cookie.String())
		}
		slices.Sort(jar)
		tu.Equal(t, "Set-Cookie", resp.Header["Set-Cookie"], tt.header)
		tu.Equal(t, "the jar", jar, tt.jar)
	})
}
