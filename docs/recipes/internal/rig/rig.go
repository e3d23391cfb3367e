// Package rig holds what the tests and examples of the recipes share.
package rig

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

// A Server answers on loopback from a list of statuses, and records requests.
type Server struct{ *httpxtest.Server }

// NewServer starts a Server that gives each status in turn and repeats the last.
func NewServer(statuses ...int) *Server {
	var script []http.HandlerFunc
	for _, status := range statuses {
		script = append(script, httpxtest.Reply(status, http.StatusText(status)))
	}
	return &Server{httpxtest.NewServer(httpxtest.HTTP1, script...)}
}

// Serve is [NewServer] for a test, whose end closes the server.
func Serve(t testing.TB, statuses ...int) *Server {
	s := NewServer(statuses...)
	t.Cleanup(s.Close)
	return s
}

// Host returns the server's host and port.
func (s *Server) Host() string { return strings.TrimPrefix(s.URL, "http://") }

// Headers returns the value of one header in each of the requests so far.
func (s *Server) Headers(name string) []string {
	var values []string
	for _, r := range s.Requests() {
		values = append(values, r.Header.Get(name))
	}
	return values
}

// Instant makes a transport's waits take no real time.
func Instant() httpx.Option { return httpx.WithRetry(retry.WithClock(clock.NewAuto())) }

// Send makes a request, reads the reply, and returns its status.
func Send(client *http.Client, method, url, body string) (int, error) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

// Expect is [Send] for a test, which fails unless the reply has the status.
func Expect(t testing.TB, status int, client *http.Client, method, url, body string) {
	t.Helper()
	got, err := Send(client, method, url, body)
	Must(t, err)
	Equal(t, "status", status, got)
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test, with a diff, unless got equals want.
func Equal[T any](t testing.TB, what string, want, got T, opts ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, opts...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// ErrorIs fails the test unless err matches want. Only nil matches nil.
func ErrorIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}
