package defaults

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"testing"

	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestACopyIsSharedUntilTheSettingsChange(t *testing.T) {
	source := Original().Clone()
	source.TLSClientConfig = &tls.Config{NextProtos: []string{"h2"}}
	last := CopyOf(source)
	tu.Equal(t, "idle connections", []int{last.Transport.MaxIdleConnsPerHost, last.Transport.MaxIdleConns, source.MaxIdleConnsPerHost}, []int{100, 500, 0})
	for name, change := range map[string]func(){
		"a number":      func() { source.MaxIdleConnsPerHost = 7 },
		"a TLS setting": func() { source.TLSClientConfig.ServerName = "a.test" },
		"a function":    func() { source.Proxy = http.ProxyURL(&url.URL{}) },
		"a header":      func() { source.ProxyConnectHeader = http.Header{"A": {"b"}} },
		"HTTP/2's":      func() { source.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: 1 << 20} },
	} {
		change()
		fresh := CopyOf(source)
		tu.Equal(t, name+" makes a new copy", fresh != last, true)
		tu.Equal(t, "and then it is shared", CopyOf(source) == fresh, true)
		last = fresh
	}
	tu.Equal(t, "the program's own pool size", last.Transport.MaxIdleConnsPerHost, 7)
}

//go:noinline
func failingDialer(err error) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) { return nil, err }
}

func TestAnotherClosureOfTheSameDialerIsUsed(t *testing.T) {
	source := &http.Transport{}
	for _, want := range []error{errors.New("first"), errors.New("second")} {
		source.DialContext = failingDialer(want)
		_, err := CopyOf(source).Transport.DialContext(t.Context(), "tcp", "a.test:80")
		tu.Is(t, err, want)
	}
}
