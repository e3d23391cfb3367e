package httpx_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	tu "github.com/retrykit/retrykit/internal/testutil"
)

var exchangeBytes = tu.Payload(1<<20+1, 7)

// fingerprint stands for a body in a diff.
func fingerprint(data []byte) string {
	return fmt.Sprintf("%d bytes, CRC %08x", len(data), crc32.ChecksumIEEE(data))
}

// sleepUnless sleeps for d, and reports whether ctx has yet to end.
func sleepUnless(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// A pacedReader gives its data in equal parts, each after its pause. The pauses
// add up from the first read, so that full buffers do not shift them. They
// belong to offsets, so that a request for the rest is no quicker than the first.
type pacedReader struct {
	*io.SectionReader
	pauses []time.Duration
	wait   func(time.Duration) bool
	begun  int // parts
	due    time.Time
}

func newPacedReader(data []byte, pauses []time.Duration, wait func(time.Duration) bool) *pacedReader {
	return &pacedReader{SectionReader: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), pauses: pauses, wait: wait}
}

func (r *pacedReader) Read(p []byte) (int, error) {
	offset, _ := r.Seek(0, io.SeekCurrent)
	if len(r.pauses) == 0 || offset == r.Size() {
		return r.SectionReader.Read(p)
	}
	size := r.Size()/int64(len(r.pauses)) + 1
	if part := int(offset / size); part >= r.begun {
		if r.begun == 0 {
			r.due = time.Now()
		}
		r.begun, r.due = part+1, r.due.Add(r.pauses[part])
		if !r.wait(time.Until(r.due)) {
			return 0, context.Canceled
		}
	}
	return r.SectionReader.Read(p[:min(int64(len(p)), size-offset%size)])
}

// An arrival is a request as the server saw it.
type arrival struct {
	At              time.Duration
	Method, Path    string
	Header, Trailer http.Header
	Framing         string
	Body            string // its fingerprint, if it was read to the end
}

// A healthyServer answers every request as its plan says.
type healthyServer struct {
	plan  exchangePlan
	began time.Time

	mu       sync.Mutex
	arrivals []arrival
}

func (s *healthyServer) handle(w http.ResponseWriter, r *http.Request) {
	p := s.plan
	wait := func(d time.Duration) {
		if !sleepUnless(r.Context(), d) {
			panic(http.ErrAbortHandler)
		}
	}
	s.receive(r, wait)
	if p.Redirect != 0 && r.URL.Path == "/first" {
		wait(p.RedirectDelay)
		http.Redirect(w, r, "/second", p.Redirect)
		return
	}
	for i, d := range p.Interim {
		wait(d)
		w.WriteHeader([]int{http.StatusProcessing, http.StatusEarlyHints}[i%2])
	}
	wait(p.Delay)
	s.reply(w, r)
}

func (s *healthyServer) receive(r *http.Request, wait func(time.Duration)) {
	s.mu.Lock()
	i := len(s.arrivals)
	s.arrivals = append(s.arrivals, arrival{
		At: time.Since(s.began), Method: r.Method, Path: r.URL.Path, Header: r.Header.Clone(), Framing: fmt.Sprint(r.ContentLength, r.TransferEncoding),
	})
	s.mu.Unlock()
	if s.plan.Unread {
		return
	}
	var data bytes.Buffer
	_, err := io.CopyN(&data, r.Body, gulpSize)
	for ; err == nil; _, err = io.CopyN(&data, r.Body, gulpSize) {
		wait(s.plan.Sip)
	}
	if err != io.EOF {
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals[i].Body, s.arrivals[i].Trailer = fingerprint(data.Bytes()), r.Trailer.Clone()
}

func (s *healthyServer) reply(w http.ResponseWriter, r *http.Request) {
	p, header, data := s.plan, w.Header(), exchangeBytes[:s.plan.Reply]
	header.Set("Content-Type", map[bool]string{true: "text/event-stream", false: "application/octet-stream"}[p.Shape == eventStream])
	if name, value, ok := strings.Cut(p.Validator, ": "); ok {
		header.Set(name, value)
	}
	if p.Status == http.StatusNoContent || p.Status == http.StatusNotModified {
		w.WriteHeader(p.Status)
		return
	}
	if p.Gzip != noGzip && r.Header.Get("Accept-Encoding") == "gzip" {
		header.Set("Content-Encoding", "gzip")
		data = storedGzip(data)
	}
	if p.ReplyTrailer {
		header.Set("Trailer", "Sum")
		defer header.Set("Sum", "42")
	}
	content := newPacedReader(data, p.Pauses, func(d time.Duration) bool {
		if http.NewResponseController(w).Flush() != nil || !sleepUnless(r.Context(), d) {
			panic(http.ErrAbortHandler)
		}
		return true
	})
	if p.Shape == withRanges && p.Status == http.StatusOK {
		http.ServeContent(w, r, "", time.Time{}, content)
		return
	}
	if p.Shape == withLength {
		header.Set("Content-Length", strconv.Itoa(len(data)))
	}
	if w.WriteHeader(p.Status); r.Method != http.MethodHead {
		_, _ = io.Copy(w, content)
	}
}

func storedGzip(data []byte) []byte {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // the data has no pattern
	_, _ = zip.Write(data)
	_ = zip.Close()
	return packed.Bytes()
}
