package httpxtest

import (
	"context"
	"errors"
	"fmt"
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
// handler of a script, and any further ones with the last. Its methods are safe
// for concurrent use.
type Server struct {
	// URL is the server's address, as in "http://127.0.0.1:4321".
	URL string

	// Transport reaches the server, in its protocol. Put it under the client
	// that is being tested.
	Transport *http.Transport

	server  *http.Server
	script  []http.HandlerFunc
	conns   atomic.Int32
	journal journal

	mu       sync.Mutex
	refusals int // how many of the next dials are refused
}

// Piped starts a server in memory, and stops it when the test ends. Unlike a
// socket, it lets the time of a synctest bubble move. Only its Transport can
// reach it, and does so whatever host a request names.
func Piped(t T, p Protocol, script ...http.HandlerFunc) *Server {
	t.Helper()
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	s, err := serve(p, listener, listener.dial, script)
	if err != nil {
		t.Fatalf("httpxtest: %v", err)
	}
	t.Cleanup(func() {
		s.Close()
		outwaitLingerers()
	})
	return s
}

// Loopback is [Piped] on a real socket, for a test outside a bubble.
func Loopback(t T, p Protocol, script ...http.HandlerFunc) *Server {
	t.Helper()
	s, err := listen(p, script)
	if err != nil {
		t.Fatalf("httpxtest: %v", err)
	}
	t.Cleanup(s.Close)
	return s
}

// NewServer is [Loopback] for code that has no [T], such as an example. The
// caller closes the server. It panics if the server cannot start.
func NewServer(p Protocol, script ...http.HandlerFunc) *Server {
	s, err := listen(p, script)
	if err != nil {
		panic("httpxtest: " + err.Error())
	}
	return s
}

func listen(p Protocol, script []http.HandlerFunc) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s, err := serve(p, listener, new(net.Dialer).DialContext, script)
	if err != nil {
		listener.Close()
	}
	return s, err
}

type (
	dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)
	connKey  struct{}
)

func serve(p Protocol, listener net.Listener, dial dialFunc, script []http.HandlerFunc) (*Server, error) {
	if p != HTTP1 && p != HTTP2 {
		return nil, fmt.Errorf("unknown protocol %q", p)
	}
	if len(script) == 0 || slices.ContainsFunc(script, func(h http.HandlerFunc) bool { return h == nil }) {
		return nil, errors.New("a script needs at least one handler, and none may be nil")
	}
	var protocols http.Protocols
	protocols.SetHTTP1(p == HTTP1)
	protocols.SetUnencryptedHTTP2(p == HTTP2)
	s := &Server{URL: "http://" + listener.Addr().String(), script: script, journal: journal{began: time.Now()}}
	s.Transport = &http.Transport{Protocols: &protocols, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if s.refuses() {
			return nil, refused()
		}
		return dial(ctx, network, address)
	}}
	s.server = &http.Server{
		Handler: s, Protocols: &protocols, ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			s.conns.Add(1)
			return context.WithValue(ctx, connKey{}, c)
		},
	}
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// Close stops the server, drops its connections, and frees the request bodies
// that it has recorded.
func (s *Server) Close() {
	_ = s.server.Close()
	s.Transport.CloseIdleConnections()
	s.journal.dropBodies()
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

// ServeHTTP records the request and hands it to the script.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n, r := s.journal.add(r)
	s.script[min(n, len(s.script))-1](w, r)
}

// Conns returns how many connections were accepted.
func (s *Server) Conns() int { return int(s.conns.Load()) }
