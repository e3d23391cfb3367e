package ranges

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"strconv"
	"strings"
)

// A Position is how far a reader has got through a resource, and what a later
// response must agree with. A copy shares the hash of what was delivered, so only
// one of them may go on to Advance.
type Position struct {
	validators
	span     // that the reader was promised
	encoding string
	partial  bool // the first response was a 206
	seekable bool // offsets count the server's own bytes, and it may accept ranges
	next     int64

	// Unless a strong ETag vouches for them, the bytes delivered are hashed, so
	// that they can be fetched again and compared.
	hashed    bool
	doubtful  bool          // the ETag is strong, but came too soon after a change
	delivered *maphash.Hash // nil until it is needed, which for a small body it never is
	compared  *comparison   // what is done of a comparison that was cut
	confirmed int64         // bytes that have been compared and need not be again
}

var seed = maphash.MakeSeed()

// Start sets p to the start of resp. It reports whether resp, a response to a
// GET, could be fetched again. A stream with no length and no validator cannot.
func (p *Position) Start(resp *http.Response) bool {
	h := resp.Header
	s, ok := spanOf(resp)
	v := validatorsOf(h)
	if !ok || s.end == 0 || s.end == unknown && v.etag == "" && v.modified == "" ||
		len(resp.Trailer) > 0 || strings.HasPrefix(field(h, "Content-Type"), "text/event-stream") {
		return false
	}
	p.validators, p.span, p.next = v, s, s.start
	p.encoding, p.partial = encodingOf(h), resp.StatusCode == http.StatusPartialContent
	p.seekable = !resp.Uncompressed && !strings.EqualFold(field(h, "Accept-Ranges"), "none")
	p.doubtful = v.strongTag() && v.fresh()
	p.hashed = p.doubtful || !v.strongTag()
	return true
}

// Advance notes bytes that the reader was given.
func (p *Position) Advance(data []byte) {
	if p.next += int64(len(data)); p.hashed && (p.delivered != nil || !p.AtEnd()) && len(data) > 0 {
		if p.delivered == nil {
			p.delivered = new(maphash.Hash)
			p.delivered.SetSeed(seed)
		}
		_, _ = p.delivered.Write(data)
	}
	if p.end != unknown && p.next > p.end { // an inner layer decodes the body, and has left its length
		p.seekable = false
	}
}

// Offset returns the offset in the resource of the reader's next byte.
func (p *Position) Offset() int64 { return p.next }

// Progress returns a count of bytes that grows as they are delivered or compared.
func (p *Position) Progress() int64 { return p.next + p.confirmed }

// Length returns how many bytes the reader was promised, or less than 0.
func (p *Position) Length() int64 { return p.end - p.start }

// AtEnd reports whether the reader has had just that many.
func (p *Position) AtEnd() bool { return p.next == p.end }

// Ranged reports whether to continue with a Range request.
func (p *Position) Ranged() bool { return p.seekable && p.strong() != "" }

// wanted returns the first offset that such a request needs.
func (p *Position) wanted() int64 {
	switch {
	case p.compared != nil:
		return p.compared.next
	case p.doubtful:
		return p.start
	}
	return p.next
}

// Ask turns the headers of the original request into those that continue it.
func (p *Position) Ask(h http.Header) {
	h.Del("If-None-Match")
	h.Del("If-Modified-Since")
	if !p.Ranged() {
		return
	}
	bytes := fmt.Sprintf("bytes=%d-", p.wanted())
	if p.end != p.total {
		bytes += strconv.FormatInt(p.end-1, 10)
	}
	h.Set("Range", bytes)
	h.Set("If-Range", p.strong())
}

// Alters reports whether [Position.Ask] may change or remove a field that h has.
func Alters(h http.Header) bool {
	return h["Range"] != nil || h["If-None-Match"] != nil || h["If-Modified-Since"] != nil
}

// EndedBy reports whether resp says that there is nothing after p, in a
// resource whose length was not known.
func (p *Position) EndedBy(resp *http.Response) bool {
	etag := field(resp.Header, "Etag")
	return p.end == unknown && resp.StatusCode == http.StatusRequestedRangeNotSatisfiable &&
		(etag == "" || etag == p.etag) && field(resp.Header, "Content-Range") == fmt.Sprintf("bytes */%d", p.next)
}
