package httpx

import (
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// tagResolution is the unit of the modification time in nginx's ETags.
const tagResolution = time.Second

// An audit guards a download whose ETag cannot be trusted yet. nginx makes the
// tag of a file's size and time, so a file served in the second that it was
// written can be replaced and keep it. The first resume therefore waits out
// that second, fetches again what was delivered, and compares.
type audit struct {
	delivered, refetched maphash.Hash
	next                 int64 // the offset of the next byte to fetch again
}

// newAudit returns an audit for a download that starts at the given offset,
// or nil if it needs none.
func newAudit(h http.Header, start, total int64) *audit {
	stamp, size, ok := strings.Cut(strings.Trim(field(h, "Etag"), `"`), "-")
	if !ok || size != strconv.FormatInt(total, 16) {
		return nil
	}
	modified, err := strconv.ParseUint(stamp, 16, 32)
	if err != nil {
		return nil
	}
	if date, err := http.ParseTime(field(h, "Date")); err != nil || int64(modified) < date.Unix() {
		return nil
	}
	a := &audit{next: start}
	a.refetched.SetSeed(a.delivered.Seed())
	return a
}

// check reads body, which starts at a.next and ends at end, as far as offset,
// and compares. If body fails first, a later one can carry on.
func (a *audit) check(body io.Reader, end, offset int64) error {
	if end == unknown {
		end = offset
	}
	n, err := io.CopyN(&a.refetched, body, min(end, offset)-a.next)
	switch a.next += n; {
	case err != nil:
		return err
	case a.next < offset:
		return io.ErrUnexpectedEOF
	case a.refetched.Sum64() != a.delivered.Sum64():
		return fmt.Errorf("%w: it was replaced under the same ETag", ErrChanged)
	}
	return nil
}
