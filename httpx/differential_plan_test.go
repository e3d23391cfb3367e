package httpx_test

import (
	"net/http"
	"slices"
	"time"

	"pgregory.net/rapid"

	tu "github.com/retrykit/retrykit/internal/testutil"
)

// An exchangePlan is one request to a healthy server, and its answer. The
// fields are exported so that a failure prints them.
//
// No two timers may fall due together, since a bubble runs those in any order.
// So the sender's, the server's and the reader's waits each have a fraction of
// their own, and the caller's limit has a finer one.
type exchangePlan struct {
	Warmed bool // the client already has a connection

	Method         string
	Keyed          bool
	Source         uploadSource
	Upload         int             // bytes
	UploadPauses   []time.Duration // before each part of a one-shot body
	Expect         bool
	RequestTrailer bool
	Range          string
	Traced         bool // the caller watches for 1xx replies

	Redirect      int // a status, or 0
	RedirectDelay time.Duration
	Sip           time.Duration   // the server's pause for each 32 KiB that it reads
	Unread        bool            // it refuses an Expect request without reading
	Interim       []time.Duration // before each 1xx reply
	Delay         time.Duration   // before the headers
	Status        int
	Validator     string // a header and its value
	Shape         replyShape
	Gzip          gzipMode
	ReplyTrailer  bool
	Reply         int             // bytes
	Pauses        []time.Duration // before each part of the reply

	ReadPause time.Duration // the caller's, for each 32 KiB that it reads
	Abandon   bool          // it closes the body after the first read
	Limit     limitKind
	After     time.Duration // when the limit falls
}

type (
	uploadSource string
	replyShape   string
	gzipMode     string
	limitKind    string
)

const (
	nilBody      uploadSource = "nil"
	noBody       uploadSource = "http.NoBody"
	inMemory     uploadSource = "bytes"
	oneShotBody  uploadSource = "one-shot"
	oneShotSized uploadSource = "one-shot with a length"

	withRanges  replyShape = "ranges"
	withLength  replyShape = "a length"
	noLength    replyShape = "no length"
	eventStream replyShape = "events"

	noGzip          gzipMode = "none"
	transparentGzip gzipMode = "transparent"
	callersGzip     gzipMode = "asked for by the caller"

	noLimit       limitKind = "none"
	byDeadline    limitKind = "deadline"
	byTimeout     limitKind = "Client.Timeout"
	byCancelation limitKind = "cancel"
)

// gulpSize is how much either side reads between its pauses.
const gulpSize = 32 << 10

var readMethods = []string{"GET", "HEAD", "OPTIONS", "PROPFIND", "QUERY"}

func oneOf[V any](t *rapid.T, label string, values ...V) V {
	return rapid.SampledFrom(values).Draw(t, label)
}

// waits generates no wait, a short one, or one around or well over 10 s.
func waits(fraction time.Duration) *rapid.Generator[time.Duration] {
	return tu.Optional(rapid.Map(rapid.SampledFrom([]time.Duration{12, 1, 9, 10, 3, 25, 70}), func(n time.Duration) time.Duration { return n*sec + fraction }))
}

func drawExchange(t *rapid.T) exchangePlan {
	sometimes := func(label string) bool { return oneOf(t, label, false, false, true) }
	sizes := []int{100, 0, 1, 5000, 64 << 10, 64<<10 + 1, 200_000}
	p := exchangePlan{
		Warmed: rapid.Bool().Draw(t, "warmed"),
		Method: oneOf(t, "method", "GET", "POST", "GET", "PUT", "GET", "DELETE", "PATCH", "HEAD", "OPTIONS", "PROPFIND", "QUERY"),
		Keyed:  sometimes("keyed"), Traced: sometimes("traced"), Source: nilBody,

		Redirect: tu.Optional(rapid.SampledFrom([]int{307, 302, 301, 303, 308})).Draw(t, "redirect"),
		Interim:  tu.Optional(rapid.SliceOfN(waits(ms), 0, 4)).Draw(t, "1xx"),
		Delay:    waits(ms).Draw(t, "delay"),
		Status:   oneOf(t, "status", 200, 200, 200, 200, 200, 201, 204, 304, 400, 404, 412),
		Validator: oneOf(t, "validator", `Etag: "1"`, "", `Etag: W/"1"`,
			"Last-Modified: "+time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC).Format(http.TimeFormat)),
		Shape:        oneOf(t, "shape", withRanges, withLength, noLength, eventStream),
		Gzip:         oneOf(t, "gzip", noGzip, noGzip, transparentGzip, callersGzip),
		ReplyTrailer: sometimes("reply trailer"),
		Reply:        oneOf(t, "reply", append(sizes, 1<<20+1)...),
		Pauses:       rapid.SliceOfN(waits(ms), 0, 4).Draw(t, "pauses"),

		Abandon: oneOf(t, "abandon", false, false, false, false, true),
		Limit:   oneOf(t, "limit", noLimit, noLimit, byDeadline, byTimeout, byCancelation),
		After:   oneOf[time.Duration](t, "after", 3600, 30, 5, 11, 15, 60)*sec + 500*ms + time.Nanosecond,
	}
	if p.Redirect != 0 {
		p.RedirectDelay = waits(ms).Draw(t, "redirect delay")
	}
	if sometimes("range") {
		p.Range = oneOf(t, "span", "bytes=10-", "bytes=0-49", "bytes=-30", "bytes=3000-99999")
	}
	if p.Reply < 1<<20 && sometimes("slow caller") {
		p.ReadPause = waits(time.Microsecond).Draw(t, "read pause")
	}
	if p.Method != "GET" && p.Method != "HEAD" {
		p.Source = oneOf(t, "source", inMemory, nilBody, oneShotBody, oneShotSized, noBody)
	}
	if p.Source != nilBody && p.Source != noBody {
		p.Upload, p.Expect = oneOf(t, "upload", sizes...), sometimes("expect")
		p.Sip, p.Unread = waits(ms).Draw(t, "sip"), p.Expect && p.Status >= 400 && p.Upload > 0 && rapid.Bool().Draw(t, "unread")
		p.RequestTrailer = p.Source == oneShotBody && p.Upload > 0 && sometimes("request trailer")
		if p.Source != inMemory {
			p.UploadPauses = tu.Optional(rapid.SliceOfN(waits(20*time.Microsecond), 0, 3)).Draw(t, "upload pauses")
		}
	}
	return p
}

// maySeemSilent reports whether the client can go 10 s with no sign of progress.
func (p exchangePlan) maySeemSilent() bool {
	unseen := p.Sip * time.Duration(p.Upload/gulpSize+1) // the upload may all be in buffers
	gaps := slices.Concat([]time.Duration{p.RedirectDelay, p.Delay}, p.Interim)
	for i := range gaps {
		gaps[i] += unseen
	}
	var pauses time.Duration
	for _, pause := range p.Pauses {
		if pauses += pause; p.Gzip == transparentGzip { // a part may yield no decoded bytes
			pause = pauses
		}
		gaps = append(gaps, pause)
	}
	return slices.Max(gaps) >= 10*sec
}
