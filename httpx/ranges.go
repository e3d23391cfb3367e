package httpx

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ErrChanged matches the error of a download that was not resumed because the
// server now has another version of the resource, or sent another part of it.
var ErrChanged = errors.New("the rest of the download does not match its start")

// unknown is a length or offset that the server did not give.
const unknown = -1

// strongDateAge is how long before the response a Last-Modified must lie to be
// a strong validator, whatever the skew between the server's clocks.
const strongDateAge = time.Minute

// A resource is what the first response of a download said, and every later
// one must agree with (RFC 9110, sections 13.1.5 and 15.3.7).
type resource struct {
	validatorName, validator string
	encoding                 string
	total                    int64 // its length, or unknown
	end                      int64 // the offset at which the caller's part ends, or unknown
}

// resumable returns what resp is part of and where it starts, if it could be
// continued by a Range request.
func resumable(resp *http.Response) (r resource, start int64, ok bool) {
	h := resp.Header
	if r.validatorName, r.validator = strongValidator(h); r.validator == "" {
		return r, 0, false
	}
	// After transparent decoding, offsets no longer count the server's bytes.
	if resp.Uncompressed || len(resp.Trailer) > 0 || strings.EqualFold(field(h, "Accept-Ranges"), "none") ||
		strings.HasPrefix(field(h, "Content-Type"), "text/event-stream") {
		return r, 0, false
	}
	r.encoding = field(h, "Content-Encoding")
	switch resp.StatusCode {
	case http.StatusOK:
		r.total, r.end = resp.ContentLength, resp.ContentLength
		return r, 0, resp.ContentLength != 0
	case http.StatusPartialContent:
		start, r.end, r.total, ok = contentRange(resp) // a multipart reply has none
	}
	return r, start, ok
}

// field is Header.Get for a name in canonical form.
func field(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// strongValidator returns the header that identifies the exact bytes of a
// response, if there is one.
func strongValidator(h http.Header) (name, value string) {
	if etag := field(h, "Etag"); etag != "" {
		if strings.HasPrefix(etag, "W/") || strings.HasPrefix(etag, "w/") {
			return "", ""
		}
		return "Etag", etag
	}
	if value = field(h, "Last-Modified"); value != "" {
		modified, err1 := http.ParseTime(value)
		date, err2 := http.ParseTime(field(h, "Date"))
		if err1 == nil && err2 == nil && date.Sub(modified) >= strongDateAge {
			return "Last-Modified", value
		}
	}
	return "", ""
}

// askForRest turns the headers of the original request into those of a resume.
func (r *resource) askForRest(h http.Header, offset int64) {
	span := fmt.Sprintf("bytes=%d-", offset)
	if r.end != r.total {
		span += strconv.FormatInt(r.end-1, 10)
	}
	h.Set("Range", span)
	h.Set("If-Range", r.validator)
	h.Del("If-None-Match")
	h.Del("If-Modified-Since")
}

// locate checks that resp continues the resource. It returns how many of its
// bytes come before offset, and where those that are wanted end.
func (r *resource) locate(resp *http.Response, offset int64) (skip, end int64, err error) {
	validator, encoding := field(resp.Header, r.validatorName), field(resp.Header, "Content-Encoding")
	start, end, total, ok := int64(0), resp.ContentLength, resp.ContentLength, resp.StatusCode == http.StatusOK
	if resp.StatusCode == http.StatusPartialContent {
		start, end, total, ok = contentRange(resp)
		ok = ok && start == offset
		// After If-Range, a 206 may leave these two out.
		if encoding == "" {
			encoding = r.encoding
		}
		if validator == "" && r.validatorName == "Last-Modified" {
			validator = r.validator
		}
	}
	switch {
	case validator != r.validator:
		return 0, 0, fmt.Errorf("%w: its %s differs", ErrChanged, r.validatorName)
	case resp.Uncompressed || encoding != r.encoding:
		return 0, 0, fmt.Errorf("%w: its encoding differs", ErrChanged)
	case total != unknown && (r.total != unknown && total != r.total || total < max(offset, r.end)):
		return 0, 0, fmt.Errorf("%w: its length differs", ErrChanged)
	case !ok:
		return 0, 0, fmt.Errorf("%w: it is not the range that was asked for", ErrChanged)
	}
	if r.end == unknown {
		r.end, r.total = total, total
	}
	if end == unknown || r.end != unknown && r.end < end {
		end = r.end
	}
	return offset - start, end, nil
}

// endsAt reports whether resp says that there is nothing at or after offset,
// in a resource whose length was not known.
func (r *resource) endsAt(resp *http.Response, offset int64) bool {
	etag := field(resp.Header, "Etag")
	return r.end == unknown && resp.StatusCode == http.StatusRequestedRangeNotSatisfiable &&
		(etag == "" || etag == r.validator) && field(resp.Header, "Content-Range") == fmt.Sprintf("bytes */%d", offset)
}

var contentRangePattern = regexp.MustCompile(`^(?i:bytes) (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)$`)

// contentRange returns the half-open span of a 206, and the resource's length.
func contentRange(resp *http.Response) (start, end, total int64, ok bool) {
	m := contentRangePattern.FindStringSubmatch(field(resp.Header, "Content-Range"))
	if m == nil {
		return 0, 0, unknown, false
	}
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return unknown
		}
		return n
	}
	start, end, total = number(m[1]), number(m[2])+1, number(m[3])
	ok = start < end && (total == unknown || end <= total) && (resp.ContentLength <= 0 || resp.ContentLength == end-start)
	return start, end, total, ok
}
