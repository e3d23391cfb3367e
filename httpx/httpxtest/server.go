package httpxtest

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// T is the part of *testing.T that this package needs. The T of a property
// testing library usually has it too.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// A Server is a real net/http server that answers its nth request with the nth
// handler of a script, and any further ones with the last.
type Server struct {
	URL       string
	Transport *http.Transport // reaches the server

	script []http.HandlerFunc
	began  time.Time
	conns  atomic.Int32

	mu       sync.Mutex
	requests []*Request
	refusals int // how many of the next dials are refused
}

// A Request is what a [Server] received.
type Request struct {
	At     time.Duration // since the server started
	Method string
	Header http.Header
	Body   []byte // as much as the handler read
	Whole  bool   // it read to the end
}

// Loopback starts a server on a real socket, and stops it when the test ends.
func Loopback(t T, p Protocol, script ...http.HandlerFunc) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("listen: %v", err)
	}
	return serve(t, p, listener, new(net.Dialer).DialContext, script)
}

// Piped is [Loopback] over in-memory pipes, which let a synctest bubble's time move.
func Piped(t T, p Protocol, script ...http.HandlerFunc) *Server {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	return serve(t, p, listener, listener.dial, script)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func serve(t T, p Protocol, listener net.Listener, dial dialFunc, script []http.HandlerFunc) *Server {
	var protocols http.Protocols
	protocols.SetHTTP1(p == HTTP1)
	protocols.SetUnencryptedHTTP2(p == HTTP2)
	s := &Server{URL: "http://" + listener.Addr().String(), script: script, began: time.Now()}
	s.Transport = &http.Transport{Protocols: &protocols, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if s.refuses() {
			return nil, &net.OpError{Op: "dial", Net: network, Err: errRefused}
		}
		return dial(ctx, network, address)
	}}
	server := &http.Server{
		Handler: s, Protocols: &protocols, ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			s.conns.Add(1)
			return context.WithValue(ctx, connKey{}, c)
		},
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		s.Transport.CloseIdleConnections()
		s.forget()
		if _, piped := listener.(*pipeListener); piped {
			outwaitLingerers()
		}
	})
	return s
}

// outwaitLingerers lets a minute of a bubble's time pass, because net/http
// sleeps on some closed connections, and a bubble must not end with a sleeper.
// Outside a bubble, where synctest.Wait panics, there is no need.
func outwaitLingerers() {
	defer func() { _ = recover() }()
	synctest.Wait()
	time.Sleep(time.Minute)
}

// Refuse makes the next n dials of s.Transport fail as refused, in place of any
// earlier count. Connections that are open stay open.
func (s *Server) Refuse(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = n
}

func (s *Server) refuses() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusals <= 0 {
		return false
	}
	s.refusals--
	return true
}

// forget drops the recorded bodies. A connection that lingers would keep them
// into a later test's measure of the heap.
func (s *Server) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		r.Body = nil
	}
}

type connKey struct{}

// ServeHTTP records the request and hands it to the script.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	record := &Request{At: time.Since(s.began), Method: r.Method, Header: r.Header.Clone()}
	s.mu.Lock()
	s.requests = append(s.requests, record)
	handle := s.script[min(len(s.requests), len(s.script))-1]
	s.mu.Unlock()
	r = r.WithContext(r.Context()) // a copy: net/http looks at the original's body
	r.Body = &recorder{r.Body, s, record}
	handle(w, r)
}

// Requests returns what has arrived so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Request, len(s.requests))
	for i, r := range s.requests {
		all[i] = *r
		all[i].Body = slices.Clone(r.Body)
	}
	return all
}

// Count returns how many requests have arrived.
func (s *Server) Count() int { return len(s.Requests()) }

// Conns returns how many connections were accepted.
func (s *Server) Conns() int { return int(s.conns.Load()) }

// CheckBodies reports a request whose body, as far as it was read, is not want.
func (s *Server) CheckBodies(t T, want []byte) {
	t.Helper()
	for i, r := range s.Requests() {
		if !bytes.HasPrefix(want, r.Body) || r.Whole && len(r.Body) != len(want) {
			t.Errorf("request %d has a damaged body: %d bytes, want %d", i+1, len(r.Body), len(want))
		}
	}
}

type recorder struct {
	io.ReadCloser
	server *Server
	record *Request
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.record.Body, r.record.Whole = append(r.record.Body, p[:n]...), r.record.Whole || err == io.EOF
	return n, err
}
