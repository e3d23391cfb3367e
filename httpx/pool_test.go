package httpx_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A cluster is an inner transport that notes each request and hands it to answer.
type cluster struct {
	answer func(*http.Request) (*http.Response, error)

	mu   sync.Mutex
	seen []*http.Request
}

func (c *cluster) RoundTrip(req *http.Request) (*http.Response, error) {
	c.mu.Lock()
	c.seen = append(c.seen, req)
	c.mu.Unlock()
	if c.answer == nil {
		return replyOf(200)
	}
	return c.answer(req)
}

func (c *cluster) urls() (urls []string) {
	for _, req := range c.seen {
		urls = append(urls, req.URL.String())
	}
	return urls
}

func (c *cluster) client(members []string, opts ...httpx.Option) *http.Client {
	pool := httpx.WithPool("svc", policy.NewPool(members, policy.InOrder()))
	return &http.Client{Transport: httpx.NewTransport(c, append(opts, pool)...)}
}

func replyOf(status int, header ...string) (*http.Response, error) {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
	for i := 0; i < len(header); i += 2 {
		resp.Header.Set(header[i], header[i+1])
	}
	return resp, nil
}

var twoMembers = []string{"http://a", "http://b"}

func TestPoolRewritesTheURL(t *testing.T) {
	for _, c := range []struct{ member, url, host, wantURL, wantHost string }{
		{"https://a:8443", "http://svc/x?q=1", "", "https://a:8443/x?q=1", "a:8443"},
		{"http://a/", "https://SVC:443/x", "", "http://a/x", "a"},
		{"http://a/v%2F2/", "http://svc/x%2Fy//../z/", "", "http://a/v%2F2/x%2Fy//../z/", "a"},
		{"http://a/v2", "http://svc", "", "http://a/v2/", "a"},
		{"http://a", "http://svc/", "shop.test", "http://a/", "shop.test"},
		{"http://a", "http://svc:81/", "", "http://svc:81/", "svc:81"},
		{"http://a", "http://other/", "", "http://other/", "other"},
	} {
		var inner cluster
		req := httptest.NewRequest("GET", c.url, nil)
		if req.RequestURI = ""; c.host != "" {
			req.Host = c.host
		}
		resp, err := inner.client([]string{c.member}).Do(req)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "URLs sent, answered and left in the request",
			[]string{inner.urls()[0], inner.seen[0].Host, resp.Request.URL.String(), req.URL.String()}, []string{c.wantURL, c.wantHost, c.wantURL, c.url})
	}
}

func TestPoolResendsOnlyWhatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		status int
		err    error
		sent   int
		want   error
	}{
		"a GET's 503":              {method: "GET", status: 503, sent: 2},
		"a GET's 404":              {method: "GET", status: 404, sent: 1},
		"a PUT's lost reply":       {method: "PUT", err: io.ErrUnexpectedEOF, sent: 2},
		"a POST that was not sent": {method: "POST", err: httpx.ErrNotSent, sent: 2},
		"a POST's 503":             {method: "POST", status: 503, sent: 1},
		"a POST's lost reply":      {method: "POST", err: io.ErrUnexpectedEOF, sent: 1, want: httpx.ErrOutcomeUnknown},
	} {
		synctest.Test(t, func(t *testing.T) {
			inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
				switch {
				case req.URL.Host == "b":
					body, _ := io.ReadAll(req.Body)
					testutil.Equal(t, "body", string(body), "text")
					return replyOf(200)
				case c.err != nil:
					return nil, c.err
				}
				return replyOf(c.status)
			}}
			req, _ := http.NewRequest(c.method, "http://svc/?token=secret", strings.NewReader("text"))
			began := time.Now()
			_, err := inner.client(twoMembers).Transport.RoundTrip(req)
			testutil.Is(t, err, c.want)
			testutil.Equal(t, name, len(inner.seen), c.sent)
			testutil.Equal(t, "wait", time.Since(began), 0)
			if text := fmt.Sprint(err); err != nil && (!strings.Contains(text, "POST a: ") || strings.Contains(text, "secret")) {
				t.Errorf("error %q should name the member, and not the query", text)
			}
		})
	}
}

func TestPoolFollowsRedirects(t *testing.T) {
	for location, want := range map[string]string{
		"next":                  "http://a/v2/dir/next pooled",
		"/v2/x%2Fy?q=1":         "http://a/v2/x%2Fy?q=1 pooled",
		"http://A:80/v2/x":      "http://a/v2/x pooled",
		"/v2//x":                "http://a/v2//x pooled",
		"/v20":                  "http://a/v20 ",
		"http://b/v2/x":         "http://b/v2/x ",
		"https://cdn.test/v2/x": "https://cdn.test/v2/x ",
	} {
		inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/v2/dir/start" {
				return replyOf(302, "Location", location)
			}
			return replyOf(200)
		}}
		req, _ := http.NewRequest("GET", "http://svc/dir/start", nil)
		req.Header.Set("Authorization", "pooled") // http.Client passes it on only to the same host
		_, err := inner.client([]string{"http://a/v2", "http://b/v2"}).Do(req)
		testutil.Is(t, err, nil)
		testutil.Equal(t, location, inner.urls()[1]+" "+inner.seen[1].Header.Get("Authorization"), want)
	}
}

// http.Client keeps Request.Host only across a relative redirect, and a proxy
// would pass an absolute one on to clients that cannot reach the service by that name.
func TestPoolKeepsARelativeRedirectRelative(t *testing.T) {
	for location, want := range map[string]string{"next?q=1": "/dir/next?q=1", "/v2": "/"} {
		inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/v2/dir/start" {
				return replyOf(302, "Location", location)
			}
			return replyOf(200)
		}}
		req, _ := http.NewRequest("GET", "http://user:SECRET@svc/dir/start", nil)
		req.Host = "tenant.test"
		resp, err := inner.client([]string{"http://a/v2"}).Do(req)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "Location", resp.Request.Response.Header.Get("Location"), want)
		testutil.Equal(t, "Host", inner.seen[1].Host, "tenant.test")
	}
}

func TestPoolRenewsASignedLink(t *testing.T) {
	links := 0
	inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
		switch {
		case req.URL.Path == "/v2/start":
			links++
			return replyOf(302, "Location", fmt.Sprint("file?link=", links))
		case req.URL.RawQuery == "link=1" && req.Header.Get("Range") != "":
			return replyOf(403)
		}
		w := httptest.NewRecorder()
		w.Header().Set("Etag", `"v1"`)
		http.ServeContent(w, req, "", time.Time{}, strings.NewReader("0123456789"))
		resp := w.Result()
		if links == 1 {
			resp.Body = io.NopCloser(io.MultiReader(strings.NewReader("0123"), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		return resp, nil
	}}
	synctest.Test(t, func(t *testing.T) {
		resp, err := inner.client([]string{"http://a/v2"}).Get("http://svc/start")
		testutil.Is(t, err, nil)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "body", string(body), "0123456789")
		link, _ := resp.Request.Response.Location()
		testutil.Equal(t, "the redirect's target", link.String(), "http://svc/file?link=1")
	})
}

// The download starts at the standby, and the primary is back when it breaks.
func TestPoolResumesFromTheSameMemberIfItCan(t *testing.T) {
	for name, c := range map[string]struct {
		standbyDies bool
		primaryTag  string
		hosts       string
		err         error
	}{
		"it lives":                    {false, `"other"`, "abb", nil},
		"it dies":                     {true, `"v1"`, "abba", nil},
		"the other has another value": {true, `"other"`, "abba", httpx.ErrChanged},
	} {
		synctest.Test(t, func(t *testing.T) {
			hosts := ""
			inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
				if req.URL.Path == "/probe" {
					return replyOf(200)
				}
				if hosts += req.URL.Host; hosts == "a" || hosts == "abb" && c.standbyDies {
					return replyOf(503)
				}
				w := httptest.NewRecorder()
				w.Header().Set("Etag", map[string]string{"a": c.primaryTag, "b": `"v1"`}[req.URL.Host])
				http.ServeContent(w, req, "", time.Time{}, strings.NewReader("0123456789"))
				resp := w.Result()
				if hosts == "ab" {
					resp.Body = io.NopCloser(io.MultiReader(strings.NewReader("0123"), iotest.ErrReader(io.ErrUnexpectedEOF)))
				}
				return resp, nil
			}}
			client := inner.client(twoMembers)
			resp, err := client.Get("http://svc/file")
			testutil.Is(t, err, nil)
			defer resp.Body.Close()
			time.Sleep(time.Minute)
			_, _ = client.Get("http://svc/probe")
			body, err := io.ReadAll(resp.Body)
			if testutil.Is(t, err, c.err); err == nil {
				testutil.Equal(t, "body", string(body), "0123456789")
			}
			testutil.Equal(t, name, hosts, c.hosts)
		})
	}
}

func TestPoolSendsCopiesToAnotherMember(t *testing.T) {
	for want, opts := range map[time.Duration][]httpx.Option{10 * time.Second: nil, time.Second: {httpx.WithHedge(time.Second)}} {
		synctest.Test(t, func(t *testing.T) {
			inner := cluster{answer: func(req *http.Request) (*http.Response, error) {
				if req.URL.Host == "b" {
					return replyOf(200)
				}
				<-req.Context().Done()
				return nil, req.Context().Err()
			}}
			began := time.Now()
			_, err := inner.client(twoMembers, opts...).Get("http://svc/")
			testutil.Is(t, err, nil)
			testutil.Equal(t, "took", time.Since(began), want)
			testutil.Equal(t, "sent", inner.urls(), []string{"http://a/", "http://b/"})
		})
	}
}

func TestPoolHasHostPoliciesForEachMember(t *testing.T) {
	var inner cluster
	shut := map[string]bool{"a": true}
	client := inner.client(twoMembers, httpx.WithHostPolicies(func(host string) []policy.Policy {
		return []policy.Policy{policy.Gate(func(context.Context) error {
			if shut[host] {
				return testutil.ErrBoom
			}
			return nil
		})}
	}))
	_, err := client.Get("http://svc/")
	testutil.Is(t, err, nil)
	shut["b"] = true
	_, err = client.Get("http://svc/")
	testutil.Is(t, err, testutil.ErrBoom)
	testutil.Equal(t, "sent", inner.urls(), []string{"http://b/"})
}

func TestHostPoliciesReplaceOnlyAPoolsDefaultBudget(t *testing.T) {
	for name, c := range map[string]struct {
		poolOpts []policy.PoolOption
		opts     []httpx.Option
		most     bool // all 400 attempts are made
	}{
		"default":  {},
		"replaced": {opts: []httpx.Option{httpx.WithHostPolicies(nil)}, most: true},
		"chosen":   {poolOpts: []policy.PoolOption{policy.WithPoolPolicies(policy.NewBudget())}, opts: []httpx.Option{httpx.WithHostPolicies(nil)}},
	} {
		synctest.Test(t, func(t *testing.T) {
			inner := cluster{answer: func(*http.Request) (*http.Response, error) { return replyOf(503) }}
			client := http.Client{Transport: httpx.NewTransport(&inner, append(c.opts, httpx.WithPool("svc", policy.NewPool(twoMembers, c.poolOpts...)))...)}
			var calls sync.WaitGroup
			for range 100 {
				calls.Go(func() { _, _ = client.Get("http://svc/") })
			}
			calls.Wait()
			testutil.Equal(t, name, len(inner.seen) == 400, c.most)
		})
	}
}

func TestPoolNamesBadInput(t *testing.T) {
	of := func(members ...string) httpx.Option { return httpx.WithPool("svc", policy.NewPool(members)) }
	for want, opt := range map[string]httpx.Option{
		"POST svc: pool has no members":   of(),
		"index 1 cannot be parsed":        of("http://a", "http://b:secret"),
		`index 0 does not start with "ht`: of("a:80"),
		"index 0 has a user name":         of("http://user:secret@a"),
		"a query":                         of("http://a?secret"),
		`WithPool("svc", nil)`:            httpx.WithPool("svc", nil),
		"the host must be a name":         httpx.WithPool("http://user:secret@svc", policy.NewPool(twoMembers)),
		"WithHedgeQuantile(95)":           httpx.WithHedgeQuantile(95),
	} {
		var inner cluster
		_, err := (&http.Client{Transport: httpx.NewTransport(&inner, opt)}).Post("http://svc/", "", nil)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "secret") || len(inner.seen) > 0 {
			t.Errorf("got %q after %d requests, want %q", text, len(inner.seen), want)
		}
		testutil.IsNot(t, err, httpx.ErrOutcomeUnknown)
		testutil.Equal(t, "matches its sentinel", errors.Is(err, retry.ErrInvalidOption) != errors.Is(err, policy.ErrNoMembers), true)
	}
}

func TestPoolPassesOverABadMemberThatIsSetLater(t *testing.T) {
	pool := policy.NewPool(twoMembers, policy.InOrder())
	client := http.Client{Transport: httpx.NewTransport(new(cluster), httpx.WithPool("svc", pool))}
	for _, step := range []struct {
		members []string
		want    error
	}{{twoMembers, nil}, {[]string{"bad", "http://b"}, nil}, {[]string{"bad"}, retry.ErrInvalidOption}, {twoMembers, nil}} {
		pool.Set(step.members)
		_, err := client.Get("http://svc/")
		testutil.Is(t, err, step.want)
	}
}
