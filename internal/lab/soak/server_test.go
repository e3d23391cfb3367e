package soak

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"testing"
	"time"
)

// A protocol is spelled as in http.Request.Proto.
type protocol string

const (
	http1 protocol = "HTTP/1.1"
	http2 protocol = "HTTP/2.0" // over TLS
)

var protocols = []protocol{http1, http2}

const versionHeader = "Reply-Version"

type connKey struct{}

// serve starts a server that answers the plan's calls, with faults.
func serve(t *testing.T, proto protocol, p plan, l *ledger) *httptest.Server {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, err := strconv.Atoi(path.Base(r.URL.Path))
		if err != nil {
			t.Errorf("request for %s: %v", r.URL, err)
			return
		}
		e := l.update(id, func(e *entry) { e.deliveries++ })
		d := delivery{w: w, r: r, plan: p, ledger: l, call: p.call(id), version: e.version, dice: p.dice(aboutFault, id, e.deliveries)}
		d.handle(drawFault(d.dice))
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // it would list the broken connections
	s.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}
	if s.EnableHTTP2 = proto == http2; s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// A delivery is one arrival of a call at the server.
type delivery struct {
	w       http.ResponseWriter
	r       *http.Request
	plan    plan
	ledger  *ledger
	call    call
	version int
	dice    *rand.Rand
}

// handle takes a request through upload, write and reply, as far as f lets it.
func (d delivery) handle(f fault) {
	at := func(stage fault) bool {
		if f == stage {
			d.ledger.sighted(protocol(d.r.Proto), f)
		}
		return f == stage
	}

	switch {
	case at(earlyReply):
		d.refuse(d.w, refusals)
		return
	case at(redirectOnce):
		d.ledger.update(d.call.id, func(e *entry) { e.redirects++ })
		d.w.Header().Set("Location", "/moved"+d.r.URL.Path)
		d.reply(d.w, http.StatusTemporaryRedirect)
		return
	case at(dropUpload):
		d.skim()
		drop()
	case at(stallUpload):
		d.skim()
		d.stall()
	}
	d.receive()

	switch {
	case at(statusBefore):
		d.refuse(d.w, refusals)
		return
	case at(cutStatus):
		d.refuse(d.breakWith(drop), refusals)
		return
	case at(dropBefore):
		drop()
	case at(slowApply):
		d.ledger.update(d.call.id, func(e *entry) { e.running++ })
		time.Sleep(slowness)
		d.ledger.update(d.call.id, func(e *entry) { e.running-- })
	}
	if status := d.ledger.apply(d.call, d.r.Header.Get("Idempotency-Key")); status != http.StatusOK {
		d.reply(d.w, status)
		return
	}

	w := d.w
	switch {
	case at(statusAfter):
		d.refuse(w, serverErrors)
		return
	case at(dropAfter):
		drop()
	case at(stallAfter):
		d.stall()
	case at(resetAfter):
		d.reset()
	case at(goAway):
		w.Header().Set("Connection", "close")
	case at(cutReply):
		w = d.breakWith(drop)
	case at(stallReply):
		w = d.breakWith(d.stall)
	case at(cutAndEdit):
		d.ledger.update(d.call.id, func(e *entry) { e.version++ })
		w = d.breakWith(drop)
	}
	d.reply(w, http.StatusOK)
}

// receive reads and checks the upload, and drops a request that is incomplete.
func (d delivery) receive() {
	got, err := io.ReadAll(d.r.Body)
	if !intact(got, err, d.call.upload) {
		d.ledger.update(d.call.id, func(e *entry) { e.damaged = true })
	}
	if err != nil {
		drop()
	}
}

// skim reads half of the upload.
func (d delivery) skim() { _, _ = io.CopyN(io.Discard, d.r.Body, int64(len(d.call.upload)/2)) }

// drop closes an HTTP/1 connection, or resets an HTTP/2 stream.
func drop() { panic(http.ErrAbortHandler) }

// slowness outlasts the client's time limits.
const slowness = timeLimit * 3 / 2

// stall outlasts the client's time limits. It does end, since nothing limits
// the wait for a returned body that cannot be resumed.
func (d delivery) stall() {
	select {
	case <-d.r.Context().Done():
	case <-time.After(slowness):
	}
	drop()
}

func (d delivery) reset() {
	conn := d.r.Context().Value(connKey{}).(net.Conn)
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // fails if another call's reset came first
	conn.Close()
	drop()
}

// breakWith returns a writer that sends a part of its first write and calls
// fail, which does not return.
func (d delivery) breakWith(fail func()) http.ResponseWriter {
	return breakingWriter{d.w, d.dice, fail}
}

type breakingWriter struct {
	http.ResponseWriter
	dice *rand.Rand
	fail func()
}

func (w breakingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:w.dice.IntN(len(p))])
	w.ResponseWriter.(http.Flusher).Flush()
	w.fail()
	return n, err
}
