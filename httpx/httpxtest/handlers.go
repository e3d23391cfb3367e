package httpxtest

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"
)

// Reply reads the request, and answers with a status, a body, and headers
// given as name, value, name, value. A name may be given more than once.
// It panics if a name has no value, or the status does not have three digits.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	answer := Early(status, body, headers...)
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer(w, r)
	}
}

// Early is [Reply] without reading the request.
func Early(status int, body string, headers ...string) http.HandlerFunc {
	header := replyHeader(status, headers)
	return func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), header.Clone())
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// replyHeader checks a reply as it is scripted. In a handler, a panic would
// pass for a lost reply.
func replyHeader(status int, pairs []string) http.Header {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("httpxtest: status %d does not have three digits", status))
	}
	if len(pairs)%2 != 0 {
		panic(fmt.Sprintf("httpxtest: header %q has no value", pairs[len(pairs)-1]))
	}
	header := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		header.Add(pair[0], pair[1])
	}
	return header
}

// OK answers 200 "ok".
func OK(w http.ResponseWriter, r *http.Request) { Reply(http.StatusOK, "ok")(w, r) }

// Unavailable answers 503 "down".
func Unavailable(w http.ResponseWriter, r *http.Request) {
	Reply(http.StatusServiceUnavailable, "down")(w, r)
}

// Abort reads the request and gives no answer: HTTP/1 closes the connection,
// and HTTP/2 resets the stream.
func Abort(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// Reset reads the request and drops the connection; on a socket, with a TCP reset.
func Reset(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if tcp, ok := Conn(r).(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	Conn(r).Close()
}

// Raw writes bytes straight to the connection, and hangs up.
func Raw(text string) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(Conn(r), text)
		Conn(r).Close()
	}
}

// Hang reads the request and says nothing until the client leaves.
func Hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// Late reads the request, and runs next after d unless the client has left.
func Late(d time.Duration, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if wait(r, d) {
			next(w, r)
		}
	}
}

// Drip answers with a status, and then one "x" at each interval, n times.
func Drip(status, n int, interval time.Duration, headers ...string) http.HandlerFunc {
	begin := Reply(status, "", headers...)
	return func(w http.ResponseWriter, r *http.Request) {
		begin(w, r)
		for range n {
			_, _ = io.WriteString(w, "x")
			if http.NewResponseController(w).Flush() != nil || !wait(r, interval) {
				return
			}
		}
	}
}

// CutAfter runs next, but after n bytes of its body goes on with then, such as
// [Abort] to cut the body or [Hang] to stall it. A body of n bytes or fewer is
// left whole. It panics if n is negative.
func CutAfter(n int, next, then http.HandlerFunc) http.HandlerFunc {
	checkOffset(n)
	return func(w http.ResponseWriter, r *http.Request) {
		next(&cutWriter{w, n, func() { then(w, r) }}, r)
	}
}

func checkOffset(n int) {
	if n < 0 {
		panic(fmt.Sprintf("httpxtest: a body cannot break after %d bytes", n))
	}
}

type cutWriter struct {
	http.ResponseWriter
	left int
	cut  func()
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; err == nil && n < len(p) {
		err = io.ErrShortWrite
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		w.cut()
	}
	return n, err
}

func (w *cutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Conn returns the connection on which a [Server] received r, for a handler
// that makes a fault of its own. Like [Raw] and [Reset], which use it, it works
// only in the script of a Server.
func Conn(r *http.Request) net.Conn { return r.Context().Value(connKey{}).(net.Conn) }

func wait(r *http.Request, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.Context().Done():
		return false
	}
}
