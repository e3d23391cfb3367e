package httpx_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// eofOnCancel ends cleanly when its context does, as a chunked body over TLS can.
type eofOnCancel struct{ context.Context }

func (r eofOnCancel) Read([]byte) (int, error) {
	<-r.Done()
	return 0, io.EOF
}

func TestACancelledDownloadDoesNotPassForWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			half := io.MultiReader(strings.NewReader("half"), eofOnCancel{req.Context()})
			return &http.Response{StatusCode: 200, ContentLength: -1, Header: http.Header{"Etag": {`"1"`}}, Body: io.NopCloser(half)}, nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(sec, cancel)
		got, err := send(client(next), request(ctx, "GET", "http://a.test", nil))
		tu.Equal(t, "body", got.Body, "half")
		tu.Is(t, err, context.Canceled)
	})
}

func TestADecompressedBodyIsNotResumedByOffset(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	text := tu.Payload(100_000, 1)
	_, _ = zip.Write(text)
	_ = zip.Close()
	stored := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" { // after If-Range, a 206 may leave it out
			w.Header().Set("Content-Encoding", "gzip")
		}
		file(packed.Bytes(), `"1"`, time.Time{})(w, r)
	}
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, cut(50_000, stored), stored)
		got, err := send(client(s.Transport, every(sec)), get(t, s.URL))
		tu.Equal(t, "only the right bytes", got.Body != "" && strings.HasPrefix(string(text), got.Body), true)
		tu.Equal(t, "whole unless it failed", len(got.Body) == len(text), err == nil)
	})
}

// The time limit has ended the request's context, and so cut the body.
func TestAResponseThatComesAsItsAttemptTimesOutIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := &body{Reader: strings.NewReader("cut")}
		next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return &http.Response{StatusCode: 200, Body: late}, nil
		})
		got, err := send(client(next, httpx.WithRetry(retry.WithAttemptTimeout(sec), retry.WithMaxAttempts(1))), get(t, "http://a.test"))
		synctest.Wait()
		tu.Equal(t, "answer", got, answer{})
		tu.Equal(t, "timed out", os.IsTimeout(err), true)
		tu.Equal(t, "closes", late.closes.Load(), 1)
	})
}
