package nethttp

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

type spoiler = func(*http.Request, *http.Transport)

// provoke returns net/http's error for a spoiled PUT to a server that has
// answered once, and then runs h.
func provoke(t *testing.T, p ht.Protocol, h http.HandlerFunc, spoil spoiler) (err error) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, p, ht.Reply(204, ""), h)
		s.Transport.MaxResponseHeaderBytes = 1000
		client := &http.Client{Transport: s.Transport}
		_, err = client.Get(s.URL) // the client learns the server's limits
		tu.Is(t, err, nil)
		req, _ := http.NewRequest("PUT", s.URL, strings.NewReader("data"))
		spoil(req, s.Transport)
		var resp *http.Response
		if resp, err = s.Transport.RoundTrip(req); err == nil {
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
		}
	})
	if err == nil {
		t.Fatal("no error")
	}
	return err
}

func header(name, value string) spoiler {
	return func(r *http.Request, _ *http.Transport) { r.Header.Set(name, value) }
}

func editing(edit func(*http.Request)) spoiler {
	return func(r *http.Request, _ *http.Transport) { edit(r) }
}

var unspoiled = editing(func(*http.Request) {})

func TestEveryTextOfAFaultyRequestIsNetHTTPs(t *testing.T) {
	type fault struct {
		protocol ht.Protocol
		spoil    spoiler
	}
	faults := map[string]fault{
		"unsupported protocol scheme":  {ht.HTTP1, editing(func(r *http.Request) { r.URL.Scheme = "ftp" })},
		"net/http: invalid header":     {ht.HTTP1, header("Note", "a\nb")},
		"net/http: invalid trailer":    {ht.HTTP1, editing(func(r *http.Request) { r.Trailer = http.Header{"a b": nil} })},
		"net/http: invalid method":     {ht.HTTP1, editing(func(r *http.Request) { r.Method = "A B" })},
		"http: nil Request.":           {ht.HTTP1, editing(func(r *http.Request) { r.Header = nil })},
		"http: no Host in request URL": {ht.HTTP1, editing(func(r *http.Request) { r.URL.Host = "" })},

		"http: invalid Host header": {ht.HTTP1, func(r *http.Request, t *http.Transport) {
			r.Host, t.Proxy = "a b", http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test"})
		}},
		"http: Request.ContentLength=":                           {ht.HTTP1, editing(func(r *http.Request) { r.Body, r.GetBody = nil, nil })},
		"net/http: can't write control character in Request.URL": {ht.HTTP1, editing(func(r *http.Request) { r.URL.RawQuery = "\x01" })},
		"invalid Host header":                                    {ht.HTTP2, editing(func(r *http.Request) { r.Host = "a b" })},
		"invalid Connection request header":                      {ht.HTTP2, header("Connection", "SECRET")},
		"invalid Upgrade request header":                         {ht.HTTP2, header("Upgrade", "SECRET")},
		"invalid Transfer-Encoding request header":               {ht.HTTP2, header("Transfer-Encoding", "SECRET")},
		"invalid Trailer key":                                    {ht.HTTP2, editing(func(r *http.Request) { r.Trailer = http.Header{"Trailer": nil} })},
		"invalid request :path":                                  {ht.HTTP2, editing(func(r *http.Request) { r.URL.Opaque = "SECRET" })},
		"request header list larger than":                        {ht.HTTP2, header("Padding", strings.Repeat("x", 2<<20))},

		"http: ContentLength=": {ht.HTTP1, editing(func(r *http.Request) { r.ContentLength++ })},
		"http2: request body larger than specified content length": {ht.HTTP2, editing(func(r *http.Request) { r.ContentLength-- })},
	}
	for _, text := range slices.Concat(rejectedTexts, unwritableTexts, wrongLengthTexts) {
		t.Run(text, func(t *testing.T) {
			err := provoke(t, faults[text].protocol, ht.Hang, faults[text].spoil)
			if !startsWith(err, []string{text}) || !Invalid(err) || strings.Contains(Unquote(err.Error()), "SECRET") {
				t.Errorf("got %q, unquoted as %q", err, Unquote(err.Error()))
			}
			tu.Equal(t, "rejected", Rejected(err), slices.Contains(rejectedTexts, text))
			tu.Equal(t, "unwritable", Unwritable(err), slices.Contains(unwritableTexts, text))
		})
	}
}

// skipping is a protocol that looks at the body, and then leaves the request to HTTP.
func skipping(r *http.Request) (*http.Response, error) {
	r.Body.Close()
	return nil, http.ErrSkipAltProtocol
}

func TestWhatIsUnprocessed(t *testing.T) {
	oneShot := editing(func(r *http.Request) { r.GetBody = nil })
	for name, tt := range map[string]struct {
		fault http.HandlerFunc
		spoil spoiler
		want  bool
	}{
		"REFUSED_STREAM": {tu.Frame(3, 3, "\x00\x00\x00\x07"), oneShot, true},
		"GOAWAY":         {tu.Frame(7, 0, "\x00\x00\x00\x01\x00\x00\x00\x00"), oneShot, true},
		"a closed body": {ht.OK, func(r *http.Request, t *http.Transport) {
			r.GetBody = nil
			t.RegisterProtocol("http", ht.RoundTripFunc(skipping))
		}, true},
		"PROTOCOL_ERROR":        {protocolError, oneShot, false},
		"a GOAWAY that took it": {tu.GoAway, oneShot, false},
	} {
		tu.Equal(t, name, Unprocessed(provoke(t, ht.HTTP2, tt.fault, tt.spoil)), tt.want)
	}
}

var protocolError = tu.Frame(3, 3, "\x00\x00\x00\x01")

func TestWhetherProtocolErrorsAreReplayed(t *testing.T) {
	requests := 0
	_ = provoke(t, ht.HTTP2, func(w http.ResponseWriter, r *http.Request) {
		if requests++; requests == 1 {
			protocolError(w, r)
		}
		ht.Abort(w, r)
	}, unspoiled)
	tu.Equal(t, "replayed", requests > 1, ReplaysProtocolErrors)
}

func retryable(status int) bool { return status >= 500 }

func TestFaultsInAReply(t *testing.T) {
	padded := func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Padding"] = strings.Fields(strings.Repeat("x ", 100))
	}
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		tu.Equal(t, "huge headers are transient", Transient(provoke(t, p, padded, unspoiled), true, retryable), false)
		for _, then := range []http.HandlerFunc{ht.Abort, ht.Reset} {
			tu.Equal(t, "a cut", Cut(provoke(t, p, ht.CutAfter(1, ht.OK, then), unspoiled)), true)
		}
		junk := provoke(t, p, ht.Reply(200, "this is no gzip stream", "Content-Encoding", "gzip"), unspoiled)
		tu.Equal(t, "junk is corrupt, and no cut", Corrupt(junk) && !Cut(junk), true)
	})
	tu.Equal(t, "a GOAWAY is a cut", Cut(provoke(t, ht.HTTP2, ht.CutAfter(1, ht.OK, tu.GoAway), unspoiled)), true)
	malformed := provoke(t, ht.HTTP1, ht.Raw("HTTP/1.1 SECRET\r\n\r\n"), unspoiled)
	tu.Equal(t, "it quotes the reply", strings.Contains(Unquote(malformed.Error()), "SECRET"), false)
}

func TestAProxysRefusal(t *testing.T) {
	for status, transient := range map[int]bool{403: false, 407: false, 502: true} {
		err := provoke(t, ht.HTTP1, ht.Early(status, ""), func(r *http.Request, t *http.Transport) {
			r.URL.Scheme, t.Proxy = "https", http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test"})
		})
		tu.Equal(t, err.Error(), []bool{Unreachable(err), Transient(err, false, retryable)}, []bool{true, transient})
	}
}

func TestAlerts(t *testing.T) {
	type when struct{ During, After bool }
	for code, want := range map[byte]when{
		80: {true, true}, 20: {true, true}, 22: {true, true}, 21: {true, true}, // passingAlerts
		10: {false, true}, 50: {false, true}, // an unexpected message, and one that cannot be decoded
		42: {}, 48: {}, 116: {}, 49: {}, 40: {}, 51: {}, // lateRefusal
	} {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			_, _ = server.Read(make([]byte, 64<<10))
			_, _ = server.Write([]byte{21, 3, 3, 0, 2, 2, code})
		}()
		_ = client.SetDeadline(time.Now().Add(time.Minute))
		err := tls.Client(client, &tls.Config{ServerName: "a.test"}).Handshake()
		client.Close()
		tu.Equal(t, err.Error(), when{Transient(err, false, retryable), Transient(err, true, retryable)}, want)
	}
}

func TestRedirectsThatTheClientRefuses(t *testing.T) {
	for _, location := range []string{"/again", "http://a b/?token=SECRET"} {
		synctest.Test(t, func(t *testing.T) {
			s := ht.Piped(t, ht.HTTP1, ht.Reply(302, "", "Location", location))
			_, err := (&http.Client{Transport: s.Transport}).Get(s.URL)
			tu.Equal(t, err.Error(), BadRedirect(err) && !strings.Contains(Unquote(err.Error()), "SECRET"), true)
		})
	}
}
