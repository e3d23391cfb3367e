package httpx_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// attempts returns how many attempts a request that fails is given, and its error.
func attempts(t *testing.T, next http.RoundTripper, req *http.Request, opts ...httpx.Option) (int, error) {
	t.Helper()
	var events []retry.Event
	_, err := send(client(next, append(opts, instant(), observe(&events))...), req)
	tu.IsNot(t, err, nil)
	return events[len(events)-1].Attempt, err
}

func TestPermanentFaultsGetOneAttempt(t *testing.T) {
	secure := httptest.NewUnstartedServer(nil)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
	secure.StartTLS()
	defer secure.Close()
	plain := ht.Loopback(t, ht.HTTP1, ht.Reply(200, "", "Padding", strings.Repeat("x", 2000)))
	plain.Transport.MaxResponseHeaderBytes = 1000

	for name, tt := range map[string]struct {
		next http.RoundTripper
		req  *http.Request
	}{
		"self-signed":           {plain.Transport, post(t.Context(), secure.URL)},
		"no client certificate": {secure.Client().Transport, post(t.Context(), secure.URL)},
		"ftp":                   {plain.Transport, post(t.Context(), "ftp://127.0.0.1/")},
		"no host":               {plain.Transport, post(t.Context(), "http:///")},
		"a bad port":            {plain.Transport, post(t.Context(), "http://127.0.0.1:99999/")},
		"a newline in a header": {plain.Transport, post(t.Context(), plain.URL, "X-Note", "a\nb")},
		"huge response headers": {plain.Transport, get(t, plain.URL)},
	} {
		n, err := attempts(t, tt.next, tt.req)
		tu.Equal(t, name, n, 1)
		tu.IsNot(t, err, httpx.ErrOutcomeUnknown)
	}
	_, err := attempts(t, plain.Transport, get(t, strings.Replace(plain.URL, "http", "https", 1)))
	tu.Is(t, err, http.ErrSchemeMismatch)
}

type finalError struct{ error }

func (finalError) Retryable() bool { return false }

func TestErrorsByKind(t *testing.T) {
	failing := func(err error) ht.RoundTripFunc {
		return func(*http.Request) (*http.Response, error) { return nil, err }
	}
	for cause, want := range map[error]int{
		&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}:           1,
		&net.OpError{Op: "dial", Err: &net.DNSError{IsTemporary: true}}:          4,
		&net.OpError{Op: "remote error", Err: errors.New("tls: internal error")}: 4,
		errors.New("Proxy Authentication Required"):                              1,
		errors.New("Bad Gateway"):                                                4,
		retry.Permanent(tu.ErrBoom):                                              1,
		finalError{tu.ErrBoom}:                                                   1,
	} {
		n, err := attempts(t, failing(cause), get(t, "http://a.test"))
		tu.Equal(t, cause.Error(), n, want)
		tu.Is(t, err, cause)
	}
	n, _ := attempts(t, failing(&net.DNSError{IsNotFound: true}), get(t, "http://a.test"), always(httpx.Verdict{Decision: httpx.Retry}))
	tu.Equal(t, "overruled by a classifier", n, 4)
}

func TestBrokenConnectionsAreRetried(t *testing.T) {
	for p, faults := range map[ht.Protocol]script{
		ht.HTTP1: {ht.Abort, ht.Reset, ht.Raw("HTTP/1.1 20"), ht.Raw("HTTP/1.1 200 OK\r\nContent-Le")},
		ht.HTTP2: {ht.Abort, ht.Reset, tu.GoAway},
	} {
		for _, fault := range faults {
			s := ht.Loopback(t, p, fault, ht.OK)
			want(t, client(s.Transport, instant()), request(t.Context(), "PUT", s.URL, strings.NewReader("data")), answer{200, 2, "ok"})
		}
	}
}
