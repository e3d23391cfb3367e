package httpxtest

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// These keep a load test, or a huge upload, from filling memory with records.
const (
	maxRequests  = 10_000
	maxBodyBytes = 64 << 20
)

// A Request is what a [Server] received.
type Request struct {
	At     time.Duration // since the server started
	Method string        // such as "GET"
	URI    string        // the path and the query
	Header http.Header   // as it arrived
	Body   []byte        // as much as the handler read
	Whole  bool          // Body is all of it
}

// Requests returns what has arrived so far. A server records its first 10,000
// requests, and the first 64 MiB of their bodies taken together.
func (s *Server) Requests() []Request { return s.journal.snapshot() }

// Count returns how many requests have arrived, recorded or not.
func (s *Server) Count() int { return s.journal.total() }

// CheckBodies reports each request whose body, as far as it was recorded, is
// not want.
func (s *Server) CheckBodies(t T, want []byte) {
	t.Helper()
	for i, r := range s.Requests() {
		if !bytes.HasPrefix(want, r.Body) || r.Whole && len(r.Body) != len(want) {
			t.Errorf("request %d has a damaged body: %d bytes, want %d", i+1, len(r.Body), len(want))
		}
	}
}

// A journal records requests.
type journal struct {
	began time.Time

	mu        sync.Mutex
	count     int
	bodyBytes int
	requests  []*Request
}

// add returns the number of r, from 1, and the request to give to its handler.
func (j *journal) add(r *http.Request) (int, *http.Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.count++; j.count <= maxRequests {
		record := &Request{At: time.Since(j.began), Method: r.Method, URI: r.RequestURI, Header: r.Header.Clone()}
		j.requests = append(j.requests, record)
		r = r.WithContext(r.Context()) // a copy: net/http looks at the original's body
		r.Body = &recorder{ReadCloser: r.Body, journal: j, record: record}
	}
	return j.count, r
}

// extend adds what fits of p to a body of which read bytes, p included, have arrived.
func (j *journal) extend(record *Request, p []byte, read int64, ended bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	p = p[:min(len(p), maxBodyBytes-j.bodyBytes)]
	j.bodyBytes += len(p)
	record.Body = append(record.Body, p...)
	record.Whole = record.Whole || ended && int64(len(record.Body)) == read
}

func (j *journal) total() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.count
}

func (j *journal) snapshot() []Request {
	j.mu.Lock()
	defer j.mu.Unlock()
	all := make([]Request, len(j.requests))
	for i, r := range j.requests {
		all[i] = *r
		all[i].Body = slices.Clone(r.Body)
	}
	return all
}

// dropBodies frees the bodies, which a connection that lingers would otherwise
// keep into a later test's measure of the heap.
func (j *journal) dropBodies() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.bodyBytes = maxBodyBytes
	for _, r := range j.requests {
		r.Body, r.Whole = nil, false
	}
}

type recorder struct {
	io.ReadCloser
	journal *journal
	record  *Request
	read    int64
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.read += int64(n)
	r.journal.extend(r.record, p[:n], r.read, err == io.EOF)
	return n, err
}
