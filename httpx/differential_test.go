package httpx_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// The transport, under its defaults, cannot be told from a plain client on a
// healthy server. For 10,000 cases, pass -rapid.checks=2500.
func TestNeverWorseThanAPlainClient(t *testing.T) {
	compareWithPlain(t, func(next http.RoundTripper) http.RoundTripper { return httpx.NewTransport(next) })
}

// If this fails, the comparison has a race of its own.
func TestAPlainClientAgreesWithItself(t *testing.T) { compareWithPlain(t, unchanged) }

func unchanged(next http.RoundTripper) http.RoundTripper { return next }

func compareWithPlain(t *testing.T, layer func(http.RoundTripper) http.RoundTripper) {
	for _, w := range []wiring{{ht.HTTP1, false}, {ht.HTTP1, true}, {ht.HTTP2, false}, {ht.HTTP2, true}} {
		t.Run(fmt.Sprintf("%s,wrapped=%v", w.protocol, w.wrapped), rapid.MakeCheck(func(t *rapid.T) {
			p := drawExchange(t)
			t.Logf("%+v", p)
			var plain, ours transcript
			rapid.SyncTest(t, func(t *rapid.T) { plain = p.play(t, w, unchanged) })
			rapid.SyncTest(t, func(t *rapid.T) { ours = p.play(t, w, layer) })
			if p.maySeemSilent() {
				ours.dropCopies(t)
				ours.forgetRaces()
				plain.forgetRaces()
			}
			if p.Unread && len(p.UploadPauses) > 0 && ours.EndsAt < plain.EndsAt {
				ours.EndsAt = plain.EndsAt // closing an HTTP/2 reply waits for a Read of the upload, which we need not
			}
			tu.Equal(t, "transcript", ours, plain)
		}))
	}
}

// A transcript is what both sides saw of an exchange.
type transcript struct {
	Interim         []int
	HeadersAt       time.Duration
	Status          string
	Path            string
	Header, Trailer http.Header
	Framing         string
	ReadsAt         []time.Duration
	Body            string
	Error           string
	EndsAt          time.Duration

	UploadClosed bool
	Arrivals     []arrival
}

// dropCopies removes the extra requests that a silent read is allowed.
func (tr *transcript) dropCopies(t tu.T) {
	first, copies := map[string]time.Duration{}, map[string]int{}
	tr.Arrivals = slices.DeleteFunc(tr.Arrivals, func(a arrival) bool {
		at, seen := first[a.Path]
		if !seen {
			first[a.Path] = a.At
			return false
		}
		copies[a.Path]++
		if !slices.Contains(readMethods, a.Method) || a.At < at+10*sec || copies[a.Path] > 2 {
			t.Errorf("copy %d of %s %s arrived %v after the original", copies[a.Path], a.Method, a.Path, a.At-at)
		}
		return true
	})
}

// forgetRaces removes what a race may add: the 1xx replies to a copy, and a
// request to close a suspect connection.
func (tr *transcript) forgetRaces() {
	tr.Interim = nil
	for _, a := range tr.Arrivals {
		a.Header.Del("Connection")
	}
}

// play runs the exchange through layer. It must be called in a bubble.
func (p exchangePlan) play(t tu.T, w wiring, layer func(http.RoundTripper) http.RoundTripper) (tr transcript) {
	server := &healthyServer{plan: p, began: time.Now()}
	s := ht.Piped(t, w.protocol, byPath(map[string]http.HandlerFunc{"/first": server.handle, "/second": server.handle}))
	s.Transport.ExpectContinueTimeout = 1700 * ms
	c := &http.Client{Transport: layer(w.inner(s))}
	if p.Warmed {
		want(t, c, request(context.Background(), "GET", s.URL, nil), answer{200, 1, "ok"})
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer time.AfterFunc(5*time.Hour, cancel).Stop() // a call that hangs
	switch p.Limit {
	case byDeadline:
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, p.After)
		defer stop()
	case byTimeout:
		c.Timeout = p.After
	case byCancelation:
		defer time.AfterFunc(p.After, cancel).Stop()
	}
	var mu sync.Mutex
	var interim []int
	if p.Traced {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
			mu.Lock()
			defer mu.Unlock()
			if status != http.StatusContinue {
				interim = append(interim, status)
			}
			return nil
		}})
	}

	req, upload := p.request(ctx, s.URL+"/first")
	resp, err := c.Do(req)
	if err == nil {
		err = tr.read(p, resp, server.began)
	}
	tr.end(p, err, time.Since(server.began))

	time.Sleep(time.Hour) // for anything that is sent late
	mu.Lock()
	defer mu.Unlock()
	server.mu.Lock()
	defer server.mu.Unlock()
	tr.Interim, tr.UploadClosed, tr.Arrivals = interim, upload.closes.Load() > 0, server.arrivals
	for i := range tr.Arrivals {
		a := &tr.Arrivals[i]
		if p.Upload == 0 { // an empty body may be framed in any way
			a.Framing = ""
			a.Header.Del("Content-Length")
		}
		if err != nil { // how much of an upload outlives its call is a race
			a.Body, a.Trailer = "", nil
		}
	}
	return tr
}

func (p exchangePlan) request(ctx context.Context, url string) (*http.Request, *body) {
	data := exchangeBytes[:p.Upload]
	upload := &body{Reader: newPacedReader(data, p.UploadPauses, func(d time.Duration) bool { return sleepUnless(context.Background(), d) })}
	req := request(ctx, p.Method, url, map[uploadSource]io.Reader{
		noBody: http.NoBody, inMemory: bytes.NewReader(data), oneShotBody: upload, oneShotSized: upload,
	}[p.Source])
	if p.Source == oneShotSized {
		req.ContentLength = int64(p.Upload)
	}
	if p.RequestTrailer {
		req.Trailer = http.Header{"Sum": {"7"}}
	}
	for field, set := range map[[2]string]bool{
		{"Idempotency-Key", "k"}: p.Keyed, {"Expect", "100-continue"}: p.Expect, {"Range", p.Range}: p.Range != "", {"Accept-Encoding", "gzip"}: p.Gzip == callersGzip,
	} {
		if set {
			req.Header.Set(field[0], field[1])
		}
	}
	return req, upload
}

// read takes the response as the plan's caller does.
func (tr *transcript) read(p exchangePlan, resp *http.Response, began time.Time) error {
	defer resp.Body.Close()
	tr.HeadersAt, tr.Status, tr.Path, tr.Header = time.Since(began), resp.Proto+" "+resp.Status, resp.Request.URL.Path, resp.Header
	tr.Framing = fmt.Sprint(resp.ContentLength, resp.TransferEncoding, resp.Uncompressed)
	var data bytes.Buffer
	for size := int64(1); ; size = gulpSize { // the first byte of a stream must not be held back
		_, err := io.CopyN(&data, resp.Body, size)
		if err != nil && err != io.EOF {
			return err
		}
		tr.ReadsAt = append(tr.ReadsAt, time.Since(began))
		if err != nil || p.Abandon {
			tr.Body = fingerprint(data.Bytes())
			if err != nil {
				tr.Trailer = resp.Trailer
			}
			return nil
		}
		time.Sleep(p.ReadPause)
	}
}

// end records how the call ended. Past the caller's limit, net/http may go on
// giving bytes from its buffers, or wait for the upload's reader: that time is
// not compared.
func (tr *transcript) end(p exchangePlan, err error, at time.Duration) {
	tr.EndsAt = at
	switch {
	case err == nil:
	case p.Limit != noLimit && at >= p.After && (os.IsTimeout(err) || errors.Is(err, context.Canceled)):
		tr.Error, tr.EndsAt = fmt.Sprint("the limit; a timeout: ", os.IsTimeout(err)), p.After
		tr.ReadsAt = slices.DeleteFunc(tr.ReadsAt, func(d time.Duration) bool { return d > p.After })
	default:
		tr.Error = err.Error()
	}
}
