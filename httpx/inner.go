package httpx

import (
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx/internal/defaults"
	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// An inner finds the RoundTripper that a Transport sends its attempts through.
type inner struct {
	given    http.RoundTripper
	original *http.Transport // the default, before anything that leads back to us replaced it
	copied   atomic.Pointer[defaults.Copy]
	mark     scope                        // of the attempts sent to a replaced default
	loops    atomic.Pointer[reflect.Type] // that of a default which has led back here
	closing  atomic.Bool
}

func (in *inner) init(next http.RoundTripper) {
	in.given, in.original, in.mark.viaDefault = next, defaults.Original(), true
}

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
		if in.leadsBack(next) {
			return in.beneath(), noScope
		}
		return detour{in, next}, &in.mark
	}
}

func (in *inner) leadsBack(next http.RoundTripper) bool {
	kind := in.loops.Load()
	return kind != nil && *kind == reflect.TypeOf(next)
}

// A detour is the way through a replaced default, which may turn out to be a
// wrapper around this very Transport. Its layers must not see a request twice.
type detour struct {
	inner *inner
	next  http.RoundTripper
}

func (d detour) RoundTrip(req *http.Request) (*http.Response, error) {
	if d.inner.leadsBack(d.next) {
		return d.inner.beneath().RoundTrip(req)
	}
	resp, err := d.next.RoundTrip(req)
	if err != nil && d.inner.leadsBack(d.next) {
		return nil, wire.ErrTurnedBack
	}
	return resp, err
}

// passOn handles a request that a Transport sent to the default, and that has so
// come to this one. It is being retried already.
func (in *inner) passOn(req *http.Request, s *scope) (*http.Response, error) {
	if s != &in.mark {
		return in.beneath().RoundTrip(req)
	}
	in.loops.Store(new(reflect.TypeOf(http.DefaultTransport)))
	closeBody(req)
	return nil, wire.ErrTurnedBack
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
	next, _ := in.find()
	if d, ok := next.(detour); ok {
		if next = d.next; in.closing.Swap(true) { // it has led back to us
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
