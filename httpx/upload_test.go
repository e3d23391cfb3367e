package httpx_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAOneShotBodyIsResentWhileItIsHeld(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, tt := range []struct {
			size int
			opt  httpx.Option
			want answer
		}{
			{10, every(sec), answer{200, 2, "ok"}},
			{64 << 10, every(sec), answer{200, 2, "ok"}},
			{64<<10 + 1, every(sec), answer{503, 1, "down"}},
			{1 << 20, httpx.WithMaxHeldBody(1 << 20), answer{200, 2, "ok"}},
			{1, httpx.WithMaxHeldBody(0), answer{503, 1, "down"}},
		} {
			s, data := ht.Piped(t, p, ht.Unavailable, ht.OK), tu.Payload(tt.size, 1)
			want(t, client(s.Transport, tt.opt), request(t.Context(), "PUT", s.URL, &body{Reader: bytes.NewReader(data)}), tt.want)
			s.CheckBodies(t, data)
		}
	})
}

func TestAnAttemptThatReadsOnDoesNotRunTheTapeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := tu.Payload(300<<10, 1)
		c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if httpx.Attempt(req) == 1 {
				time.AfterFunc(ms, func() { _, _ = io.Copy(io.Discard, req.Body) }) // during the backoff
				return mock(503)(req)
			}
			defer req.Body.Close()
			got, err := io.ReadAll(req.Body)
			tu.Equal(t, "the whole body", bytes.Equal(got, data), true)
			return &http.Response{StatusCode: 200}, err
		}), every(sec))
		want(t, c, request(t.Context(), "PUT", "http://a.test", &body{Reader: bytes.NewReader(data)}), answer{200, 2, ""})
	})
}

func TestAOneShotBodyRefusedEarlyIsResent(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s, data := ht.Piped(t, p, ht.Early(503, "down", "Connection", "close"), ht.OK), tu.Payload(300<<10, 1)
		r, w := io.Pipe()
		go func() {
			_, _ = w.Write(data[:100])
			time.Sleep(100 * ms)
			_, _ = w.Write(data[100:])
			w.Close()
		}()
		want(t, client(s.Transport, every(sec)), request(t.Context(), "PUT", s.URL, r), answer{200, 2, "ok"})
		s.CheckBodies(t, data)
	})
}

// zeros is an endless body that samples the heap as it is read.
type zeros struct{ read, peak int64 }

func (z *zeros) Read(p []byte) (int, error) {
	const sampleEvery = 50 << 20
	if next := z.read + int64(len(p)); next/sampleEvery > z.read/sampleEvery {
		z.peak = max(z.peak, tu.Heap())
	}
	z.read += int64(len(p))
	return len(p), nil
}

func TestAHugeOneShotBodyIsStreamed(t *testing.T) {
	const size = 200 << 20
	source, before := &zeros{}, tu.Heap()
	r, w := io.Pipe()
	go func() { _, err := io.CopyN(w, source, size); w.CloseWithError(err) }()
	c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		defer req.Body.Close()
		n, err := io.Copy(io.Discard, req.Body)
		tu.Equal(t, "bytes sent", n, size)
		return &http.Response{StatusCode: 503}, err
	}))
	want(t, c, request(t.Context(), "PUT", "http://a.test", r), answer{503, 1, ""})
	tu.Between(t, "heap growth", source.peak-before, -before+1, 2<<20)
}

func TestALargeBodyRefusedEarlyIsResentWhole(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		s, data := ht.Loopback(t, p, ht.Early(503, "down"), ht.OK), tu.Payload(4<<20, 1)
		want(t, client(s.Transport, instant()), request(t.Context(), "PUT", s.URL, bytes.NewReader(data)), answer{200, 2, "ok"})
		s.CheckBodies(t, data)
		tu.Equal(t, "whole", s.Requests()[1].Whole, true)
	})
}

func TestAHeldBodyTakesLittleMoreThanItsSize(t *testing.T) {
	const size = 7 << 20
	data, held := make([]byte, size), -tu.Heap()
	next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		defer req.Body.Close()
		_, err := io.Copy(io.Discard, req.Body)
		held += tu.Heap()
		return &http.Response{StatusCode: 200}, err
	})
	req := request(t.Context(), "PUT", "http://a.test", io.MultiReader(bytes.NewReader(data)))
	want(t, client(next, httpx.WithMaxHeldBody(1<<30)), req, answer{200, 1, ""})
	tu.Between(t, "bytes held", held, size*9/10, size*3/2)
	runtime.KeepAlive(data)
}

func TestABodyFollowsA307(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s, data := ht.Piped(t, p, ht.Unavailable, ht.Reply(307, "", "Location", "/b"), ht.OK), tu.Payload(100<<10, 1)
		want(t, client(s.Transport), request(t.Context(), "PUT", s.URL, bytes.NewReader(data)), answer{200, 1, "ok"})
		s.CheckBodies(t, data)
	})
}

func TestAFaultyBodyIsNotRetried(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for name, spoil := range map[string]func(*http.Request){
			"fails": func(r *http.Request) {
				r.Body = io.NopCloser(io.MultiReader(strings.NewReader("da"), iotest.ErrReader(io.ErrUnexpectedEOF)))
			},
			"fails, one-shot": func(r *http.Request) { r.Body, r.GetBody = &body{Reader: iotest.ErrReader(io.ErrUnexpectedEOF)}, nil },
			"is too long":     func(r *http.Request) { r.ContentLength = 2 },
		} {
			var events []retry.Event
			s := ht.Piped(t, p, ht.Hang)
			req := request(t.Context(), "PUT", s.URL, strings.NewReader("data"))
			spoil(req)
			_, err := send(client(s.Transport, observe(&events)), req)
			tu.IsNot(t, err, nil)
			tu.Equal(t, name, events[len(events)-1].Stop, retry.NotRetried)
			// Now and then HTTP/1 reports a wrong length as the closed connection that follows.
			if name != "is too long" {
				tu.Equal(t, name, len(events), 1)
			}
		}
	})
}

func TestABlockedBodyDoesNotOutlastTheDeadline(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, method := range []string{"PUT", "POST"} {
			s, start := ht.Piped(t, p, ht.OK), time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			r, w := io.Pipe()
			_, err := send(client(s.Transport), request(ctx, method, s.URL, r))
			cancel()
			tu.Is(t, err, context.DeadlineExceeded)
			tu.Equal(t, "elapsed", time.Since(start), time.Minute)
			tu.Equal(t, "requests", s.Count(), 1)
			_, err = w.Write([]byte("late"))
			tu.Is(t, err, io.ErrClosedPipe)
		}
	})
}

func tempFile(t *testing.T, data []byte, offset int64) *os.File {
	name := filepath.Join(t.TempDir(), "upload")
	tu.Is(t, os.WriteFile(name, data, 0o600), nil)
	f, err := os.Open(name)
	tu.Is(t, err, nil)
	t.Cleanup(func() { f.Close() })
	_, _ = f.Seek(offset, io.SeekStart)
	return f
}

func TestFileBodies(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, size := range []int{10, 300 << 10} {
			s, data := ht.Piped(t, p, ht.Unavailable, ht.Reply(308, "", "Location", "/b"), ht.Abort, ht.OK), tu.Payload(size, 1)
			req := request(t.Context(), "PUT", s.URL, nil)
			tu.Is(t, httpx.SetFileBody(req, tempFile(t, data, 10)), nil)
			want(t, client(s.Transport), req, answer{200, 2, "ok"})
			s.CheckBodies(t, data[10:])
		}
		s, data := ht.Piped(t, p, ht.Unavailable, ht.OK), tu.Payload(1000, 1)
		want(t, client(s.Transport), request(t.Context(), "PUT", s.URL, tempFile(t, data, 10)), answer{200, 2, "ok"})
		s.CheckBodies(t, data[10:])
	})
}

func TestAFileThatChangesIsNotResent(t *testing.T) {
	f := tempFile(t, []byte("first draft"), 0)
	s := ht.Loopback(t, ht.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		ht.Unavailable(w, r)
		tu.Is(t, os.WriteFile(f.Name(), []byte("second draft"), 0o600), nil)
	})
	req := request(t.Context(), "PUT", s.URL, nil)
	tu.Is(t, httpx.SetFileBody(req, f), nil)
	_, err := send(client(s.Transport, instant()), req)
	tu.Equal(t, "names the cause", strings.Contains(err.Error(), "request body: the file changed"), true)
	tu.Equal(t, "requests", s.Count(), 1)

	f.Close()
	tu.Is(t, httpx.SetFileBody(req, f), os.ErrClosed)
	dir, _ := os.Open(t.TempDir())
	defer dir.Close()
	tu.IsNot(t, httpx.SetFileBody(req, dir), nil)
}
