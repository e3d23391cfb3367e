package httpxtest

import (
	"context"
	"io"
	"net"
	"sync"
	"syscall"
)

// refused returns the error of a dial to a port on which nothing listens.
func refused() error { return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED} }

// A pipeListener accepts in-memory connections.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := bufferedPipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		client.Close()
		server.Close()
		return nil, refused()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

// bufferedPipe is net.Pipe with 32 KiB in transit each way. As on a socket, a
// write need not wait for the peer, and survives the writer's Close.
func bufferedPipe() (client, server net.Conn) {
	client, a := net.Pipe()
	server, b := net.Pipe()
	relay := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil {
			_, _ = io.Copy(io.Discard, from) // no one is listening, but the writer need not block
		}
		to.Close()
	}
	go relay(a, b)
	go relay(b, a)
	return client, server
}
