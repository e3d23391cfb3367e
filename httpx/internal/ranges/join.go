package ranges

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"time"
)

// ErrChanged matches the error of a response that does not continue a Position.
var ErrChanged = errors.New("the rest of the download does not match its start")

func changed(how string) error { return fmt.Errorf("%w: %s", ErrChanged, how) }

// A comparison is the delivered bytes, as far as they have been fetched again.
type comparison struct {
	hash maphash.Hash
	next int64
}

// A Rest is what remains of a response once it is joined to a Position. The zero
// Rest is that of the first response, which is taken as it comes.
type Rest struct {
	left    int64 // if bounded
	bounded bool
	exact   bool // nothing may follow
	last    bool // if bounded, the download ends with it
}

// Read reads from the response's body. It returns io.EOF only at the end of the
// whole download.
func (r *Rest) Read(body io.Reader, p []byte) (int, error) {
	n, err := body.Read(p)
	if !r.bounded {
		return n, err
	}
	switch over := int64(n) > r.left; {
	case r.exact && (over || err == io.EOF && int64(n) < r.left):
		return 0, changed("its length differs")
	case over, int64(n) == r.left && !r.exact:
		n, err = int(r.left), io.EOF
	}
	if r.left -= int64(n); err == io.EOF && (r.left > 0 || !r.last) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Join checks that resp continues p, and reads body as far as the reader's
// next byte. If body fails first, p keeps any progress that a later response
// can build on.
func (p *Position) Join(resp *http.Response, body io.Reader) (Rest, error) {
	s, err := p.locate(resp)
	if err != nil {
		return Rest{}, err
	}
	ranged := resp.StatusCode == http.StatusPartialContent
	switch {
	case p.doubtful || p.hashed && (!ranged || !p.Ranged()):
		err = p.compare(resp, s, body)
	case s.start > p.next:
		err = changed("it is not the range that was asked for")
	default:
		err = copyN(io.Discard, body, p.next-s.start, ranged)
	}
	if p.end == unknown && p.seekable {
		p.end, p.total = s.total, s.total
	}
	switch {
	case ranged && (p.end == unknown || s.end < p.end):
		return Rest{left: s.end - p.next, bounded: true}, err
	case p.end == unknown, !p.partial && !ranged && s.total == p.total:
		return Rest{}, err // net/http holds it to its length
	}
	return Rest{left: p.end - p.next, bounded: true, exact: !p.partial && !ranged, last: true}, err
}

// locate returns the span of resp, if its headers agree with p.
func (p *Position) locate(resp *http.Response) (span, error) {
	v, encoding := validatorsOf(resp.Header), encodingOf(resp.Header)
	s, ok := spanOf(resp)
	if resp.StatusCode == http.StatusPartialContent && encoding == "" {
		encoding = p.encoding // after If-Range, a 206 may leave it out
	}
	switch {
	case p.strongTag() && (!p.hashed || resp.StatusCode == http.StatusPartialContent) && v.etag != p.etag,
		p.etag != "" && v.etag != "" && opaque(v.etag) != opaque(p.etag):
		return s, changed("its Etag differs")
	case resp.StatusCode == http.StatusPartialContent && p.etag == "" && p.strong() != "" && v.modified != "" && v.modified != p.modified:
		return s, changed("its Last-Modified differs")
	case encoding != p.encoding:
		return s, changed("its encoding differs")
	case s.total != unknown && (p.total != unknown && s.total != p.total || p.seekable && s.total < max(p.next, p.end)):
		return s, changed("its length differs")
	case !ok:
		return s, changed("it is not the range that was asked for")
	}
	return s, nil
}

// compare fetches again what was delivered, from a body that holds s.
func (p *Position) compare(resp *http.Response, s span, body io.Reader) error {
	c := comparison{next: p.start}
	c.hash.SetSeed(seed)
	// Once the second of its last change is over, a resource's ETag can be
	// trusted, and so one response can carry on where another was cut.
	v := validatorsOf(resp.Header)
	age, dated := v.age()
	settled := p.doubtful && v.etag == p.etag && dated && age >= time.Second
	if p.compared != nil && v.etag == p.etag {
		c = *p.compared
	}
	if s.start > c.next {
		return changed("it is not the range that was asked for")
	}
	ranged := resp.StatusCode == http.StatusPartialContent
	if err := copyN(io.Discard, body, c.next-s.start, ranged); err != nil {
		return err
	}
	before := c.next
	err := copyN(counter{&c}, body, p.next-c.next, ranged)
	if settled {
		p.compared, p.confirmed = &c, p.confirmed+c.next-before
	}
	if err != nil {
		return err
	}
	if p.next > p.start && (p.delivered == nil || c.hash.Sum64() != p.delivered.Sum64()) {
		return changed("its bytes differ")
	}
	if p.compared = nil; settled {
		p.doubtful, p.hashed = false, false
	}
	return nil
}

// Unsettled reports whether it is worth waiting a second before the next try,
// for the resource's ETag to become one that can be trusted.
func (p *Position) Unsettled() bool { return p.doubtful && p.compared == nil }

// A counter writes to a comparison.
type counter struct{ *comparison }

func (c counter) Write(data []byte) (int, error) {
	c.next += int64(len(data))
	return c.hash.Write(data)
}

// copyN copies n bytes that the resource once had. A range may end sooner.
func copyN(w io.Writer, body io.Reader, n int64, ranged bool) error {
	switch _, err := io.CopyN(w, body, n); {
	case err != io.EOF:
		return err
	case ranged:
		return io.ErrUnexpectedEOF
	}
	return changed("it is shorter")
}
