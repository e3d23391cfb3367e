// Package ranges decides how a response that was cut can be continued, and
// whether a later response continues it (RFC 9110, sections 13.1.5 and 15.3.7).
package ranges

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// unknown is a length or offset that the server did not give.
const unknown = -1

// strongDateAge is how long before the response a Last-Modified must lie to be
// a strong validator, whatever the skew between the server's clocks.
const strongDateAge = time.Minute

// validators are the headers that identify a version of a resource.
type validators struct{ etag, modified, date string }

func validatorsOf(h http.Header) validators {
	return validators{field(h, "Etag"), field(h, "Last-Modified"), field(h, "Date")}
}

// field is Header.Get for a name in canonical form.
func field(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// opaque returns an ETag without any mark of weakness.
func opaque(etag string) string { return strings.TrimPrefix(strings.TrimPrefix(etag, "W/"), "w/") }

func (v *validators) strongTag() bool { return v.etag != "" && v.etag == opaque(v.etag) }

// age returns how long before the response the resource was changed, if it says.
func (v *validators) age() (time.Duration, bool) {
	if v.modified == "" {
		return 0, false
	}
	modified, err1 := http.ParseTime(v.modified)
	date, err2 := http.ParseTime(v.date)
	return date.Sub(modified), err1 == nil && err2 == nil
}

// fresh reports whether the resource could have changed again and kept its
// ETag. Servers such as nginx make that of a time in whole seconds.
func (v *validators) fresh() bool {
	age, ok := v.age()
	return ok && age <= time.Second
}

// strong returns the validator that identifies the exact bytes, or "".
func (v *validators) strong() string {
	if v.strongTag() {
		return v.etag
	}
	if age, ok := v.age(); ok && v.etag == "" && age >= strongDateAge {
		return v.modified
	}
	return ""
}

func encodingOf(h http.Header) string {
	if encoding := strings.ToLower(field(h, "Content-Encoding")); encoding != "identity" {
		return encoding
	}
	return ""
}

// A span is the part of a resource that a response holds.
type span struct {
	start, end int64 // end is exclusive, or unknown
	total      int64 // or unknown
}

var contentRangePattern = regexp.MustCompile(`^(?i:bytes) (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)$`)

// spanOf returns the span of a 200 or of a 206 with one valid range.
func spanOf(resp *http.Response) (s span, ok bool) {
	if resp.StatusCode != http.StatusPartialContent {
		length := max(resp.ContentLength, unknown)
		return span{0, length, length}, resp.StatusCode == http.StatusOK
	}
	m := contentRangePattern.FindStringSubmatch(field(resp.Header, "Content-Range"))
	if m == nil {
		return span{total: unknown}, false
	}
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return unknown
		}
		return n
	}
	s = span{number(m[1]), number(m[2]) + 1, number(m[3])}
	return s, s.start < s.end && (s.total == unknown || s.end <= s.total) && (resp.ContentLength <= 0 || resp.ContentLength == s.end-s.start)
}
