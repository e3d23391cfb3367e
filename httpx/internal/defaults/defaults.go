// Package defaults keeps the process's one copy of http.DefaultTransport. The
// copy has a larger pool. It is shared, so that a program that makes a client
// for each request does not pile up connections.
package defaults

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"sync"
)

// net/http keeps 2 idle connections a host, so that each burst of requests pays
// for nearly as many handshakes.
const idlePerHost = 100

// Its default keeps 100 for all hosts together, which one busy host would use up.
const stockIdle, idleInAll = 100, 500

// A Copy is a Transport with the settings that Source had.
type Copy struct {
	Source, Transport *http.Transport
	settings          *http.Transport // as they were; it is never used
}

var (
	stock, _ = http.DefaultTransport.(*http.Transport)

	mu     sync.Mutex
	latest *Copy
)

// Original returns http.DefaultTransport, or if that is not an *http.Transport,
// the one that the program started with.
func Original() *http.Transport {
	if current, ok := http.DefaultTransport.(*http.Transport); ok {
		return current
	}
	if stock == nil {
		return &http.Transport{Proxy: http.ProxyFromEnvironment}
	}
	return stock
}

// CopyOf returns a copy of source's present settings.
func CopyOf(source *http.Transport) *Copy {
	settings := source.Clone()
	mu.Lock()
	defer mu.Unlock()
	if latest != nil && latest.Source == source && same(reflect.ValueOf(latest.settings), reflect.ValueOf(settings)) {
		return latest
	}
	if latest != nil {
		latest.Transport.CloseIdleConnections()
	}
	t := source.Clone()
	if t.MaxIdleConnsPerHost == 0 {
		if t.MaxIdleConnsPerHost = idlePerHost; t.MaxIdleConns == stockIdle {
			t.MaxIdleConns = idleInAll
		}
	}
	// A Clone keeps the offer of HTTP/2 that net/http added, but not the will to speak it.
	if t.TLSClientConfig != nil && slices.Contains(t.TLSClientConfig.NextProtos, "h2") {
		t.ForceAttemptHTTP2 = true
	}
	// Two closures of one function look the same, so the copy asks for the current one.
	if t.DialContext != nil {
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			return current(source.DialContext, settings.DialContext)(ctx, network, address)
		}
	}
	if t.Proxy != nil {
		t.Proxy = func(req *http.Request) (*url.URL, error) { return current(source.Proxy, settings.Proxy)(req) }
	}
	latest = &Copy{source, t, settings}
	return latest
}

// current returns now, if it could not be told apart from then.
func current[F any](now, then F) F {
	if same(reflect.ValueOf(now), reflect.ValueOf(then)) {
		return now
	}
	return then
}

// same compares settings. It looks into the structs that Clone copies, and takes
// all else by identity.
func same(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer:
		if a.Pointer() == b.Pointer() || a.IsNil() || b.IsNil() {
			return a.Pointer() == b.Pointer()
		}
		return cloned[a.Type().Elem().String()] && same(a.Elem(), b.Elem())
	case reflect.Struct:
		if a.Comparable() {
			return a.Equal(b)
		}
		for i := range a.NumField() {
			if a.Type().Field(i).IsExported() && !same(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Func:
		return a.Pointer() == b.Pointer()
	case reflect.Slice:
		return a.Len() == b.Len() && (a.Pointer() == b.Pointer() || reflect.DeepEqual(a.Interface(), b.Interface()))
	case reflect.Map:
		for key, value := range a.Seq2() {
			if other := b.MapIndex(key); !other.IsValid() || !same(value, other) {
				return false
			}
		}
		return a.Len() == b.Len()
	}
	return a.Comparable() && a.Equal(b)
}

var cloned = map[string]bool{"http.Transport": true, "tls.Config": true, "http.HTTP2Config": true, "http.Protocols": true}
