package httpx

import (
	"net/http"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx/internal/defaults"
)

// An inner finds the RoundTripper that a Transport sends its attempts through.
type inner struct {
	given    http.RoundTripper
	original *http.Transport // the default, before anything that leads back to us replaced it
	copied   atomic.Pointer[defaults.Copy]
	closing  atomic.Bool
}

func (in *inner) init(next http.RoundTripper) { in.given, in.original = next, defaults.Original() }

// find returns the RoundTripper, and the scope for the requests sent to it. It
// looks up the default on each use, as http.Client does, since programs replace it.
func (in *inner) find() (http.RoundTripper, *scope) {
	if in.given != nil {
		return in.given, noScope
	}
	switch next := http.DefaultTransport.(type) {
	case *http.Transport:
		return in.copyOf(next), noScope
	case *Transport:
		next.ready()
		return next.inner.beneath(), noScope
	case nil:
		return in.beneath(), noScope
	default:
		return next, viaDefault
	}
}

// beneath is find for a Transport that is itself part of http.DefaultTransport.
func (in *inner) beneath() http.RoundTripper {
	if in.given != nil {
		return in.given
	}
	return in.copyOf(in.original)
}

func (in *inner) copyOf(source *http.Transport) http.RoundTripper {
	c := in.copied.Load()
	if c == nil || c.Source != source {
		c = defaults.CopyOf(source)
		in.copied.Store(c)
	}
	return c.Transport
}

func (in *inner) closeIdle() {
	type closer interface{ CloseIdleConnections() }
	next, s := in.find()
	if s == viaDefault {
		if in.closing.Swap(true) { // it has led back to us
			next = in.beneath()
		} else {
			defer in.closing.Store(false)
		}
	}
	if next, ok := next.(closer); ok {
		next.CloseIdleConnections()
	}
}

// forOtherSchemes returns the source of next, if that is a copy: only the source
// has the protocols that the program registered, such as "file".
func (in *inner) forOtherSchemes(next http.RoundTripper) http.RoundTripper {
	if c := in.copied.Load(); c != nil && next == http.RoundTripper(c.Transport) {
		return c.Source
	}
	return next
}
