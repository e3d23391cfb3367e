package httpxtest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"syscall"
)

// A Fault is one way for a request to go wrong, and its rate: the share of an
// [Injector]'s requests, from 0 to 1, that it strikes.
type Fault struct {
	rate   float64
	inject func(next http.RoundTripper, req *http.Request) (*http.Response, error)
}

// Statuses answers in the server's place, with an empty body and with headers
// given as for [Reply]. The server does not get the request.
func Statuses(rate float64, status int, headers ...string) Fault {
	header := replyHeader(status, headers)
	return Fault{rate, func(_ http.RoundTripper, req *http.Request) (*http.Response, error) {
		closeBody(req.Body)
		return &http.Response{
			Status: fmt.Sprintf("%d %s", status, http.StatusText(status)), StatusCode: status,
			Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
			Header: header.Clone(), Body: http.NoBody, Request: req,
		}, nil
	}}
}

// RefusedDials fails with an error that matches syscall.ECONNREFUSED. The server
// does not get the request, and a client that watches with package httptrace
// sees a dial that failed, so it can tell.
func RefusedDials(rate float64) Fault {
	return Fault{rate, func(_ http.RoundTripper, req *http.Request) (*http.Response, error) {
		closeBody(req.Body)
		err := refused()
		if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
			if trace.GetConn != nil {
				trace.GetConn(req.URL.Host)
			}
			if trace.ConnectStart != nil {
				trace.ConnectStart("tcp", req.URL.Host)
			}
			if trace.ConnectDone != nil {
				trace.ConnectDone("tcp", req.URL.Host, err)
			}
		}
		return nil, err
	}}
}

// LostReplies lets the server answer, drops the answer, and fails with an error
// that matches syscall.ECONNRESET.
func LostReplies(rate float64) Fault {
	return Fault{rate, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		closeBody(resp.Body)
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}}
}

// CutBodies makes the response body fail with io.ErrUnexpectedEOF after n bytes.
// A body of n bytes or fewer is left whole, and so is an upgraded connection.
// It panics if n is negative.
func CutBodies(rate float64, n int) Fault {
	return breakBodies(rate, n, func(context.Context) error { return io.ErrUnexpectedEOF })
}

// StalledBodies is like [CutBodies], but the body goes silent until it is
// closed or the request's context ends.
func StalledBodies(rate float64, n int) Fault {
	return breakBodies(rate, n, func(open context.Context) error {
		<-open.Done()
		return context.Cause(open)
	})
}

func breakBodies(rate float64, n int, fail func(open context.Context) error) Fault {
	checkOffset(n)
	return Fault{rate, func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil || resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, err
		}
		open, shut := context.WithCancelCause(req.Context())
		resp.Body = &brokenBody{body: resp.Body, left: n, fail: func() error { return fail(open) }, shut: shut}
		return resp, nil
	}}
}

// A brokenBody gives the start of a body, and then the result of fail.
type brokenBody struct {
	body   io.ReadCloser
	left   int
	broken bool
	fail   func() error
	shut   context.CancelCauseFunc // ends a fail that is waiting
}

func (b *brokenBody) Read(p []byte) (int, error) {
	if b.left > 0 {
		n, err := b.body.Read(p[:min(len(p), b.left)])
		b.left -= n
		return n, err
	}
	if !b.broken { // it may end just here
		if _, err := io.ReadFull(b.body, make([]byte, 1)); err != nil {
			return 0, err
		}
		b.broken = true
	}
	return 0, b.fail()
}

func (b *brokenBody) Close() error {
	b.shut(http.ErrBodyReadAfterClose)
	return b.body.Close()
}

func closeBody(body io.Closer) {
	if body != nil {
		body.Close()
	}
}
