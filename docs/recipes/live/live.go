// Package live changes retry settings, or turns retries off, in a running
// process.
package live

import (
	"net/http"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// Settings holds a [retry.Config] that may be replaced while calls use it. The
// zero value changes nothing. A *Settings is a flag.Value.
type Settings struct{ current atomic.Pointer[version] }

// A version is a Config with its options, built once and not for each call.
type version struct {
	config retry.Config
	loop   retry.Option
	http   httpx.Option
}

// Set replaces the settings for the calls that start from now on. The text
// "attempts=1" turns retries off, and an empty one restores the program's own
// settings. A bad text is an error, and changes nothing.
func (s *Settings) Set(text string) error {
	var config retry.Config
	if err := config.Set(text); err != nil {
		return err
	}
	option := config.Option()
	s.current.Store(&version{config, option, httpx.WithRetry(option)})
	return nil
}

// String returns the settings in force, in canonical form.
func (s *Settings) String() string {
	if v := s.current.Load(); v != nil {
		return v.config.String()
	}
	return ""
}

// Option returns the settings in force. Call it for each call, and list it
// last, so that it wins.
func (s *Settings) Option() retry.Option {
	if v := s.current.Load(); v != nil {
		return v.loop
	}
	return retry.Option{}
}

// Transport applies the settings in force to each request. It keeps the one
// transport, so that budgets, breakers and connections survive a change.
func (s *Settings) Transport(next *httpx.Transport) http.RoundTripper { return transport{next, s} }

type transport struct {
	*httpx.Transport
	settings *Settings
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if v := t.settings.current.Load(); v != nil {
		req = req.WithContext(httpx.Override(req.Context(), v.http))
	}
	return t.Transport.RoundTrip(req)
}
