package httpx_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// A bubble starts at bubbleStart.
const bubbleStart, longAgo = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 01 Jan 1999 00:00:00 GMT"

// A page serves data as some kind of server would.
type page func(data []byte) http.HandlerFunc

// streamed is a page that ignores Range, and gives no length.
func streamed(headers ...string) page {
	return func(data []byte) http.HandlerFunc { return ht.Reply(200, string(data), headers...) }
}

// measured is streamed with a length.
func measured(headers ...string) page {
	return func(data []byte) http.HandlerFunc {
		return streamed(append(headers, "Content-Length", strconv.Itoa(len(data)))...)(data)
	}
}

// compressed is streamed with gzip, which net/http removes.
func compressed(headers ...string) page {
	return func(data []byte) http.HandlerFunc {
		return ht.Reply(200, gzipped(data), append(headers, "Content-Encoding", "gzip")...)
	}
}

// ranged is a page that honours Range.
func ranged(etag, modified string) page {
	at, _ := http.ParseTime(modified)
	return func(data []byte) http.HandlerFunc { return file(data, etag, at) }
}

// Nothing that these say of a second reply proves that it matches the first.
var unprovenPages = map[string]page{
	"only a length":                measured(),
	"only a weak ETag":             streamed("ETag", `W/"1"`),
	"a weak ETag and ranges":       ranged(`W/"1"`, ""),
	"an old date, Range ignored":   measured("Last-Modified", longAgo),
	"an old date and no length":    streamed("Last-Modified", longAgo),
	"a fresh date":                 ranged("", bubbleStart),
	"a fresh file's ETag":          ranged(`"1"`, bubbleStart),
	"the same, Range ignored":      measured("ETag", `"1"`, "Last-Modified", bubbleStart),
	"gzip and a weak ETag":         compressed("ETag", `W/"1"`),
	"gzip and a date":              compressed("Last-Modified", longAgo),
	"Accept-Ranges none, a length": measured("Accept-Ranges", "none"),
}

func TestACutBodyIsFetchedAgain(t *testing.T) {
	check := func(t *testing.T, serve page) {
		whole := serve(original)
		eachInBubbles(t, map[string]script{
			"once":                  {cut(5000, whole), whole},
			"again, earlier, later": {cut(5000, whole), cut(2000, whole), cut(9000, whole), whole},
			"then a 503":            {cut(5000, whole), ht.Unavailable, whole},
		}, func(t *testing.T, p ht.Protocol, handlers script) {
			s := ht.Piped(t, p, handlers...)
			wantBody(t, client(s.Transport), request(within(t, time.Hour), "GET", s.URL, nil), original)
			for _, r := range s.Requests() {
				tu.Equal(t, "a weak ETag in If-Range", strings.HasPrefix(r.Header.Get("If-Range"), "W/"), false)
			}
		})
	}
	eachCase(t, unprovenPages, check)
	eachCase(t, map[string]page{
		"gzip and a strong ETag":      compressed("ETag", `"1"`),
		"Accept-Ranges none, an ETag": streamed("ETag", `"1"`, "Accept-Ranges", "none"),
	}, check)
}

func TestTwoVersionsAreNeverSpliced(t *testing.T) {
	oneByte := slices.Concat(original[:5000], other[5000:])
	oneByte[100]++
	eachCase(t, unprovenPages, func(t *testing.T, serve page) {
		eachInBubbles(t, map[string][]byte{
			"all new":                other,
			"one delivered byte":     oneByte,
			"shorter than was given": original[:1000],
		}, func(t *testing.T, p ht.Protocol, second []byte) {
			s := ht.Piped(t, p, cut(5000, serve(original)), serve(second))
			got, err := send(client(s.Transport), request(within(t, time.Hour), "GET", s.URL, nil))
			tu.Is(t, err, httpx.ErrChanged)
			tu.Equal(t, "every byte is of the first version", bytes.HasPrefix(original, []byte(got.Body)), true)
		})
	})
}

func TestAStrongValidatorIsTrusted(t *testing.T) {
	eachInBubbles(t, map[string]page{
		"an ETag":            ranged(`"1"`, ""),
		"an old file's ETag": ranged(`"1"`, longAgo),
		"an old date":        ranged("", longAgo),
		"an ETag and a 200":  measured("ETag", `"1"`),
	}, func(t *testing.T, p ht.Protocol, serve page) {
		// Only a client that compared the start again would notice this one.
		s := ht.Piped(t, p, cut(5000, serve(original)), serve(slices.Concat(other[:5000], original[5000:])))
		wantBody(t, client(s.Transport), request(within(t, time.Hour), "GET", s.URL, nil), original)
		tu.Equal(t, "requests", s.Count(), 2)
	})
}

func TestAResumeUsesAnyReplyThatHoldsItsOffset(t *testing.T) {
	eachInBubbles(t, map[string]http.HandlerFunc{
		"a byte early":         shifted(-1, 1e6, v1),
		"from the start":       shifted(-1e6, 1e6, v1),
		"early, and too short": shifted(-1000, 4000, v1),
	}, func(t *testing.T, p ht.Protocol, rest http.HandlerFunc) {
		s := ht.Piped(t, p, cut(5000, v1), rest)
		wantBody(t, client(s.Transport), request(within(t, time.Hour), "GET", s.URL, nil), original)
	})
}

func TestWhatIsNotFetchedAgain(t *testing.T) {
	type fetch struct {
		method string
		serve  page
	}
	eachInBubbles(t, map[string]fetch{
		"a stream with no length or validator": {"GET", streamed()},
		"the reply to a POST":                  {"POST", measured("ETag", `"1"`)},
	}, func(t *testing.T, p ht.Protocol, tt fetch) {
		s := ht.Piped(t, p, cut(5000, tt.serve(original)), tt.serve(original))
		got, err := send(client(s.Transport), request(within(t, time.Hour), tt.method, s.URL, nil))
		tu.IsNot(t, err, nil, httpx.ErrChanged)
		tu.Equal(t, "bytes and requests", []int{len(got.Body), s.Count()}, []int{5000, 1})
	})
}

// gunzipping is an inner layer that decodes bodies, and leaves the length as it was.
func gunzipping(next http.RoundTripper) ht.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("Accept-Encoding", "gzip")
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		decoded, err := gzip.NewReader(resp.Body)
		if err != nil {
			resp.Body.Close()
			return nil, err
		}
		resp.Header.Del("Content-Encoding")
		resp.Body = struct {
			io.Reader
			io.Closer
		}{decoded, resp.Body}
		return resp, nil
	}
}

func TestABodyThatAnInnerLayerDecodesComesWhole(t *testing.T) {
	eachCase(t, map[string][]byte{
		"longer than its length":  bytes.Repeat([]byte("fifteen letters"), 1000),
		"shorter than its length": original[:100],
		"over a megabyte":         slices.Concat(tu.Payload(1<<20, 1), make([]byte, 1<<20)),
	}, func(t *testing.T, data []byte) {
		packed := []byte(gzipped(data))
		eachInBubbles(t, map[string][]string{
			"an ETag":      {"ETag", `"1"`},
			"a date":       {"Last-Modified", longAgo},
			"no validator": nil,
		}, func(t *testing.T, p ht.Protocol, validator []string) {
			s := ht.Piped(t, p, measured(append(validator, "Content-Encoding", "gzip")...)(packed))
			for _, over := range []func(http.RoundTripper) *http.Client{plainOver, oursOver} {
				wantBody(t, over(gunzipping(s.Transport)), request(within(t, time.Hour), "GET", s.URL, nil), data)
			}
			tu.Equal(t, "requests from the two clients", s.Count(), 2)
		})
	})
}
