package httpx_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

var original, other = tu.Payload(20_000, 1), tu.Payload(20_000, 2)

// file serves data with ranges, under the ETag if there is one.
func file(data []byte, etag string, modified time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if etag != "" {
			w.Header().Set("ETag", etag)
		}
		http.ServeContent(w, r, "file.bin", modified, bytes.NewReader(data))
	}
}

var v1, v2 = file(original, `"1"`, time.Time{}), file(other, `"2"`, time.Time{})

func cut(n int, h http.HandlerFunc) http.HandlerFunc { return ht.CutAfter(n, h, ht.Abort) }

// asking runs h as if the request had the given header; an empty value removes it.
func asking(name, value string, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(name, value)
		h(w, r)
	}
}

// shifted answers a range that starts off bytes later, and is at most n long.
func shifted(off, n int, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var first int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &first)
		first = max(first+off, 0)
		asking("Range", fmt.Sprintf("bytes=%d-%d", first, first+n-1), h)(w, r)
	}
}

func TestResume(t *testing.T) {
	old, fresh := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	chunked := func(headers ...string) http.HandlerFunc {
		return ht.Reply(200, string(original), append(headers, "ETag", `"1"`)...)
	}
	unfinished := func(w http.ResponseWriter, r *http.Request) {
		cut(len(original), ht.Reply(200, string(original)+"!", "ETag", `"1"`))(w, r)
	}
	part := func(span string, headers ...string) http.HandlerFunc {
		return ht.Reply(206, string(original[5000:]), append([]string{"ETag", `"1"`, "Content-Range", span}, headers...)...)
	}
	const nginx = `"386d4380-4e20"` // the size, and the second in which a bubble starts
	first := cut(5000, v1)
	for name, tt := range map[string]struct {
		span     string
		server   script
		want     []byte // nil: the first 5000 bytes, and an error
		err      error
		requests int
	}{
		"progress resets the count": {server: script{cut(2000, v1)}, want: original, requests: 10},
		"a stall":                   {server: script{ht.CutAfter(5000, v1, ht.Hang)}, want: original, requests: 4},
		"failures between pieces":   {server: script{first, ht.Unavailable, cut(0, v1), v1}, want: original, requests: 4},
		"short 206s":                {server: script{first, shifted(0, 5000, v1)}, want: original, requests: 4},
		"Range is ignored":          {server: script{first, asking("Range", "", v1)}, want: original, requests: 2},
		"the caller's range":        {span: "bytes=100-15099", server: script{first, asking("Range", "", cut(9000, v1)), v1}, want: original[100:15100], requests: 3},
		"a suffix range":            {span: "bytes=-8000", server: script{first}, want: original[12000:], requests: 2},
		"an old date":               {server: script{cut(5000, file(original, "", old))}, want: original, requests: 4},
		"a fresh file's true tag":   {server: script{cut(5000, file(original, `"1"`, fresh))}, want: original, requests: 6},
		"a provisional tag":         {server: script{cut(5000, file(original, nginx, fresh)), shifted(0, 3000, file(original, nginx, fresh)), cut(5000, file(original, nginx, fresh))}, want: original, requests: 6},
		"a long comparison":         {server: script{cut(10_000, file(original, nginx, fresh)), cut(2000, file(original, nginx, fresh))}, want: original, requests: 12},
		"no length":                 {server: script{cut(5000, chunked()), v1}, want: original, requests: 2},
		"no length, and no ranges":  {server: script{cut(5000, chunked()), chunked()}, want: original, requests: 2},
		"cut at the very end":       {server: script{unfinished, v1}, want: original, requests: 2},

		"changed":                         {server: script{first, v2}, err: httpx.ErrChanged, requests: 2},
		"changed, yet a 206":              {server: script{first, asking("If-Range", "", v2)}, err: httpx.ErrChanged, requests: 2},
		"changed under a provisional tag": {server: script{cut(5000, file(original, nginx, fresh)), file(other, nginx, fresh)}, err: httpx.ErrChanged, requests: 2},
		"changed length":                  {server: script{first, file(other[1:], `"1"`, time.Time{})}, err: httpx.ErrChanged, requests: 2},
		"changed encoding":                {server: script{first, part("bytes 5000-19999/20000", "Content-Encoding", "br")}, err: httpx.ErrChanged, requests: 2},
		"a 206 from elsewhere":            {server: script{first, shifted(1, 1e6, v1)}, err: httpx.ErrChanged, requests: 2},
		"a 206 past the end":              {server: script{first, part("bytes 5000-20000/20000")}, err: httpx.ErrChanged, requests: 2},
		"a 206 in other units":            {server: script{first, part("items 5000-19999/20000")}, err: httpx.ErrChanged, requests: 2},
		"a 416":                           {server: script{first, ht.Reply(416, "", "Content-Range", "bytes */5000")}, requests: 2},
		"a redirect":                      {server: script{first, ht.Reply(302, "", "Location", "/login")}, requests: 2},
		"the server stays down":           {server: script{first, ht.Unavailable}, err: retry.ErrExhausted, requests: 4},
		"it keeps hanging up":             {server: script{first, ht.Reset}, err: retry.ErrExhausted, requests: 4},
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				s := ht.Piped(t, p, tt.server...)
				req := request(t.Context(), "GET", s.URL, nil, "If-None-Match", `"0"`)
				if tt.span != "" {
					req.Header.Set("Range", tt.span)
				}
				got, err := send(client(s.Transport), req)
				want := tt.want
				if want != nil {
					tu.Is(t, err, nil)
				} else if want = original[:5000]; err == nil || errors.Is(err, io.EOF) || tt.err != nil && !errors.Is(err, tt.err) {
					t.Errorf("got error %v, want one that matches %v and not io.EOF", err, tt.err)
				}
				tu.Equal(t, fmt.Sprintf("the right %d bytes, of %d", len(want), len(got.Body)), got.Body == string(want), true)
				tu.Equal(t, "requests", s.Count(), tt.requests)
				for _, r := range s.Requests()[1:] {
					tu.Equal(t, "conditions", r.Header.Get("If-Range") != "" && r.Header.Get("If-None-Match") == "", true)
				}
			})
		})
	}
}

func TestAReaderGetsTheOriginalOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		benign := true
		piece := rapid.Custom(func(t *rapid.T) http.HandlerFunc {
			h := v1
			switch kind := rapid.SampledFrom([]string{"", "", "short", "ignored", "elsewhere", "changed", "spliced", "503"}).Draw(t, "kind"); kind {
			case "short":
				h = shifted(0, rapid.IntRange(1, 9000).Draw(t, "length"), v1)
			case "":
			default:
				benign, h = false, map[string]http.HandlerFunc{
					"ignored": asking("Range", "", v1), "elsewhere": shifted(rapid.IntRange(-9, 9).Draw(t, "off"), 1e6, v1),
					"changed": v2, "spliced": asking("If-Range", "", v2), "503": ht.Unavailable,
				}[kind]
			}
			return ht.CutAfter(rapid.IntRange(1, 12_000).Draw(t, "cut"), h, rapid.SampledFrom(script{ht.Abort, ht.Hang}).Draw(t, "then"))
		})
		handlers := append(script{cut(rapid.IntRange(0, 20_000).Draw(t, "first cut"), v1)}, rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces")...)
		from := tu.Optional(rapid.IntRange(1, 19_999)).Draw(t, "from")
		to := rapid.IntRange(from+1, 20_000).Draw(t, "to")
		protocol, size := rapid.SampledFrom([]ht.Protocol{ht.HTTP1, ht.HTTP2}).Draw(t, "protocol"), rapid.IntRange(50, 9000).Draw(t, "read size")

		rapid.SyncTest(t, func(t *rapid.T) {
			s := ht.Piped(t, protocol, append(handlers, v1)...)
			req, want := request(context.Background(), "GET", s.URL, nil), original
			if from > 0 {
				want = original[from:to]
				req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, to-1))
			}
			resp, err := client(s.Transport).Do(req)
			tu.Is(t, err, nil)
			defer resp.Body.Close()
			var got bytes.Buffer
			_, err = io.CopyBuffer(struct{ io.Writer }{&got}, resp.Body, make([]byte, size))
			if !bytes.HasPrefix(want, got.Bytes()) || (err == nil) != (got.Len() == len(want)) || benign && err != nil {
				t.Errorf("got %d of %d bytes (a prefix: %v) and error %v", got.Len(), len(want), bytes.HasPrefix(want, got.Bytes()), err)
			}
		})
	})
}

func TestALargeDownloadInSmallReads(t *testing.T) {
	large := tu.Payload(2<<20, 1)
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.CutAfter(700_001, file(large, `"large"`, time.Time{}), ht.Hang))
		resp, err := client(s.Transport).Do(get(t, s.URL))
		tu.Is(t, err, nil)
		var got bytes.Buffer
		_, err = io.CopyBuffer(struct{ io.Writer }{&got}, resp.Body, make([]byte, 999))
		tu.Is(t, err, nil)
		resp.Body.Close()
		tu.Equal(t, "whole", bytes.Equal(got.Bytes(), large), true)
		tu.Equal(t, "requests", s.Count(), 3)

		resp, err = client(s.Transport).Do(get(t, s.URL))
		tu.Is(t, err, nil)
		_, err = resp.Body.Read(make([]byte, 1))
		tu.Is(t, err, nil)
		resp.Body.Close()
		_, err = resp.Body.Read(make([]byte, 1))
		tu.Is(t, err, http.ErrBodyReadAfterClose)
	})
}

func TestAByteAConnectionDoesNotGoOnForEver(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, cut(1, v1))
		_, err := send(client(s.Transport), get(t, s.URL))
		tu.Is(t, err, io.ErrUnexpectedEOF)
		tu.Equal(t, "requests", s.Count(), 51)
	})
}

func TestResumesAreRetries(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var stats retry.Stats
		var kinds []policy.Kind
		s := ht.Piped(t, p, cut(5000, v1))
		_, err := send(client(s.Transport, httpx.WithRetry(retry.WithObserver(stats.Observe)), httpx.WithHostPolicies(func(string) []policy.Policy {
			return []policy.Policy{policy.Funcs{Before: func(_ context.Context, a policy.Attempt) error {
				if kinds = append(kinds, a.Kind); len(kinds) == 3 {
					return policy.ErrOpen
				}
				return nil
			}}}
		})), get(t, s.URL))
		tu.Is(t, err, policy.ErrOpen)
		tu.Equal(t, "kinds", kinds, []policy.Kind{policy.First, policy.Retry, policy.Retry})
		tu.Equal(t, "retries", stats.Snapshot().Retries, 2)
	})
}

func TestEndingADownloadEndsItsResume(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		// At 5 s it is reading; at 15 s, backing off; at 25 s, waiting for headers.
		for at, requests := range map[time.Duration]int{5 * sec: 1, 15 * sec: 1, 25 * sec: 2} {
			for _, byClose := range []bool{true, false} {
				s, start := ht.Piped(t, p, ht.CutAfter(5000, v1, ht.Hang), ht.Hang), time.Now()
				ctx, cancel := context.WithCancel(t.Context())
				resp, err := client(s.Transport, every(10*sec)).Do(request(ctx, "GET", s.URL, nil))
				tu.Is(t, err, nil)
				time.AfterFunc(at, map[bool]func(){true: func() { resp.Body.Close() }, false: cancel}[byClose])
				_, err = io.ReadAll(resp.Body)
				tu.Equal(t, "failed, or was cancelled", err != nil && (byClose || errors.Is(err, context.Canceled)), true)
				tu.Equal(t, "elapsed", time.Since(start), at)
				tu.Equal(t, "requests", s.Count(), requests)
				cancel()
			}
		}
	})
}

// pattern is an endless resource whose bytes do not repeat at any round offset.
type pattern []byte

func (p pattern) ReadAt(buf []byte, off int64) (n int, err error) {
	for n < len(buf) {
		n += copy(buf[n:], p[(off+int64(n))%int64(len(p)):])
	}
	return n, nil
}

func TestAHugeDownloadInLittleMemory(t *testing.T) {
	const piece = 10e6
	size := int64(500e6)
	if testing.Short() {
		size = 50e6
	}
	resource := pattern(tu.Payload(100_003, 1))
	before, peak := tu.Heap(), make(chan int64, 100)
	s := ht.Loopback(t, ht.HTTP1, cut(piece, func(w http.ResponseWriter, r *http.Request) {
		peak <- tu.Heap()
		w.Header().Set("ETag", strconv.Quote("huge"))
		http.ServeContent(w, r, "huge.bin", time.Time{}, io.NewSectionReader(resource, 0, size))
	}))
	resp, err := client(s.Transport, instant()).Get(s.URL)
	tu.Is(t, err, nil)
	defer resp.Body.Close()
	got, want := crc32.NewIEEE(), crc32.NewIEEE()
	_, err = io.Copy(got, resp.Body)
	tu.Is(t, err, nil)
	_, _ = io.Copy(want, io.NewSectionReader(resource, 0, size))
	tu.Equal(t, "checksum", got.Sum32(), want.Sum32())
	tu.Equal(t, "requests", int64(s.Count()), size/piece)
	grown := int64(0)
	for len(peak) > 0 {
		grown = max(grown, <-peak-before)
	}
	t.Logf("the heap grew by %d KB at most", grown/1000)
	tu.Between(t, "heap growth", grown, 0, 20e6)
}
