package httpx_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A silentCall is one call to a slow or silent server, and how it must end.
type silentCall struct {
	method   string
	header   []string
	upload   []byte
	deadline time.Duration // of the context
	timeout  time.Duration // of the client
	opt      httpx.Option
	server   script

	status   int // 0 for a timeout
	body     string
	unknown  bool          // the timeout matches ErrOutcomeUnknown
	ends     time.Duration // at the earliest
	slack    time.Duration // how much later it may end
	requests int           // at most; one more if there are several, and a copy has to share a connection
}

func checkSilentCalls(t *testing.T, calls map[string]silentCall) {
	for name, tt := range calls {
		t.Run(name, func(t *testing.T) { eachWiring(t, tt.check) })
	}
}

func (tt silentCall) check(t *testing.T, w wiring) {
	ctx := unhurried(t)
	if tt.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, tt.deadline)
		defer cancel()
	}
	if tt.opt != nil {
		ctx = httpx.Override(ctx, tt.opt)
	}
	s, start := ht.Piped(t, w.protocol, tt.server...), time.Now()
	c := w.client(s)
	c.Timeout = tt.timeout
	got, err := send(c, request(ctx, tt.method, s.URL, bytes.NewReader(tt.upload), tt.header...))
	tu.Between(t, "elapsed", time.Since(start), tt.ends, tt.ends+tt.slack)
	if tt.status == 0 {
		if !os.IsTimeout(err) || errors.Is(err, httpx.ErrOutcomeUnknown) != tt.unknown {
			t.Errorf("got error %v, want a timeout (of unknown outcome: %v)", err, tt.unknown)
		}
	} else if err != nil || got.Status != tt.status || got.Body != tt.body {
		t.Errorf("got status %d, %d bytes %.20q and error %v; want %d, and %d bytes %.20q", got.Status, len(got.Body), got.Body, err, tt.status, len(tt.body), tt.body)
	}
	if tt.requests > 1 {
		tt.requests += w.lag()
	}
	tu.Between(t, "requests", s.Count(), 1, tt.requests)
	s.CheckBodies(t, tt.upload)
}

// processing sends "102 Processing" n times at an interval, and then 200.
func processing(n int, interval time.Duration) http.HandlerFunc {
	if n == 0 {
		return ht.OK
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusProcessing)
		ht.Late(interval, processing(n-1, interval))(w, r)
	}
}

// sipping reads size bytes of the request each second, and then runs next.
func sipping(size int64, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for {
			if _, err := io.CopyN(io.Discard, r.Body, size); err != nil {
				next(w, r)
				return
			}
			time.Sleep(sec)
		}
	}
}

// pausing answers with data in equal parts, with a pause between each two.
func pausing(data []byte, parts int, pause time.Duration, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ht.Early(http.StatusOK, "", headers...)(w, r)
		for i, part := range slices.Collect(slices.Chunk(data, len(data)/parts)) {
			if i > 0 && !flushAndWait(w, r, pause) {
				panic(http.ErrAbortHandler)
			}
			_, _ = w.Write(part)
		}
	}
}

// flushAndWait reports whether the client is still there after the pause.
func flushAndWait(w http.ResponseWriter, r *http.Request, pause time.Duration) bool {
	_ = http.NewResponseController(w).Flush()
	select {
	case <-time.After(pause):
		return true
	case <-r.Context().Done():
		return false
	}
}

func TestASilentReadIsRaced(t *testing.T) {
	limit := httpx.WithRetry
	slow := func(d time.Duration, status int) http.HandlerFunc { return ht.Late(d, ht.Reply(status, "original")) }
	refuseCopies := limit(retry.WithPolicy(policy.Funcs{Before: func(_ context.Context, a policy.Attempt) error {
		return map[bool]error{true: policy.ErrOpen}[a.Kind != policy.First]
	}}))
	gone := ht.Reply(410, "gone")
	calls := map[string]silentCall{
		"not before 10 s":         {server: script{slow(9900*ms, 200)}, status: 200, body: "original", ends: 9900 * ms, requests: 1},
		"a report of 12 s":        {server: script{ht.Late(12*sec, ht.OK)}, status: 200, body: "ok", ends: 12 * sec, requests: 2},
		"a long poll":             {timeout: 30 * sec, server: script{ht.Late(25*sec, ht.OK)}, status: 200, body: "ok", ends: 25 * sec, requests: 2},
		"the original carries on": {server: script{slow(time.Minute, 200), ht.Hang}, status: 200, body: "original", ends: time.Minute, requests: 2},
		"a copy's 200 wins":       {server: script{ht.Hang, ht.OK}, status: 200, body: "ok", ends: 10 * sec, slack: sec, requests: 2},
		"a copy's 304 wins":       {server: script{ht.Hang, ht.Reply(304, "")}, status: 304, ends: 10 * sec, slack: sec, requests: 2},
		"under a deadline too":    {deadline: time.Minute, server: script{ht.Hang, ht.OK}, status: 200, body: "ok", ends: 10 * sec, slack: sec, requests: 2},
		"a copy's error loses":    {server: script{slow(15*sec, 200), ht.Abort}, status: 200, body: "original", ends: 15 * sec, requests: 3},

		"a refusal stands after an error":           {server: script{ht.Late(15*sec, ht.Abort), gone}, status: 410, body: "gone", ends: 15 * sec, slack: sec, requests: 2},
		"a refusal stands after a 503":              {server: script{slow(15*sec, 503), gone}, status: 410, body: "gone", ends: 15 * sec, slack: sec, requests: 2},
		"a refusal stands after an attempt timeout": {opt: limit(retry.WithAttemptTimeout(15 * sec)), server: script{ht.Hang, gone}, status: 410, body: "gone", ends: 15 * sec, slack: sec, requests: 2},
		"a refusal stands at the time limit":        {opt: limit(retry.WithMaxElapsed(15 * sec)), server: script{ht.Hang, gone}, status: 410, body: "gone", ends: 15 * sec, requests: 2},
		"a refusal stands after ten minutes":        {server: script{ht.Hang, gone}, status: 410, body: "gone", ends: 10 * time.Minute, slack: sec, requests: 2},

		"the original's 409 waits":    {server: script{slow(12*sec, 409), ht.Late(5*sec, ht.OK)}, status: 200, body: "ok", ends: 15 * sec, slack: sec, requests: 2},
		"the original's 503 waits":    {server: script{slow(12*sec, 503), ht.Late(5*sec, ht.OK)}, status: 200, body: "ok", ends: 15 * sec, slack: sec, requests: 3},
		"the original's 404 is final": {server: script{slow(12*sec, 404), ht.Hang}, status: 404, body: "original", ends: 12 * sec, requests: 2},

		"a copy needs an attempt":  {opt: limit(retry.WithMaxAttempts(1)), server: script{slow(25*sec, 200), ht.OK}, status: 200, body: "original", ends: 25 * sec, requests: 1},
		"a copy needs consent":     {opt: refuseCopies, server: script{slow(25*sec, 200), ht.OK}, status: 200, body: "original", ends: 25 * sec, requests: 1},
		"1xx replies are progress": {server: script{processing(6, 3*sec)}, status: 200, body: "ok", ends: 18 * sec, requests: 1},
		"so are upload bytes":      {method: "QUERY", upload: make([]byte, 8<<20), server: script{sipping(256<<10, ht.OK)}, status: 200, body: "ok", ends: 32 * sec, requests: 1},
		"a stall timeout of zero":  {opt: httpx.WithStallTimeout(0), server: script{slow(time.Hour, 200), ht.OK}, status: 200, body: "original", ends: time.Hour, requests: 1},
	}
	for _, status := range []int{302, 403, 404, 409, 410, 429, 503} {
		calls["a copy's "+strconv.Itoa(status)+" loses"] = silentCall{
			server: script{slow(15*sec, 200), ht.Reply(status, "", "Location", "/used")}, status: 200, body: "original", ends: 15 * sec, requests: 3,
		}
	}
	for method, upload := range map[string][]byte{"HEAD": nil, "OPTIONS": nil, "TRACE": nil, "PROPFIND": original, "REPORT": original, "SEARCH": original, "QUERY": original} {
		calls[method] = silentCall{method: method, upload: upload, server: script{ht.Hang, ht.Reply(204, "")}, status: 204, ends: 10 * sec, slack: sec, requests: 2}
	}
	checkSilentCalls(t, calls)
}

func TestASilentWriteIsWaitedFor(t *testing.T) {
	data := []byte("data")
	once := func(conflict int) script { return script{ht.Late(15*sec, ht.OK), ht.Reply(conflict, "")} }
	calls := map[string]silentCall{
		"PUT":                 {method: "PUT", upload: data, server: once(200)},
		"POST":                {method: "POST", upload: data, server: once(200)},
		"declared idempotent": {method: "POST", opt: httpx.WithIdempotent(), upload: data, server: once(200)},
		"a generated key":     {method: "PATCH", opt: httpx.WithIdempotencyKeys(), upload: data, server: once(409)},
		"a keyed POST":        {method: "POST", header: []string{"Idempotency-Key", "k"}, upload: data, deadline: time.Minute, server: once(409)},
		"an If-Match PUT":     {method: "PUT", header: []string{"If-Match", `"1"`}, upload: data, deadline: time.Minute, server: once(412)},
		"DELETE":              {method: "DELETE", deadline: time.Minute, server: once(404)},
		"102 Processing":      {method: "DELETE", server: script{processing(6, 3*sec)}, ends: 18 * sec},
		"read at 8 KiB/s":     {method: "PUT", upload: make([]byte, 1<<20), server: script{sipping(8<<10, ht.OK)}, ends: 128 * sec},
	}
	for name, tt := range calls {
		tt.status, tt.body, tt.ends, tt.requests = 200, "ok", cmp.Or(tt.ends, 15*sec), 1
		calls[name] = tt
	}
	checkSilentCalls(t, calls)
}

func TestASilentBodyIsRaced(t *testing.T) {
	length := strconv.Itoa(len(original))
	untagged, halting := file(original, "", time.Time{}), pausing(original, 2, 30*sec, "ETag", `"1"`)
	calls := map[string]silentCall{
		"quiet for good":                    {server: script{ht.CutAfter(5000, v1, ht.Hang), v1}, ends: 10 * sec, slack: sec, requests: 2},
		"quiet for good, with no validator": {server: script{ht.CutAfter(5000, untagged, ht.Hang), untagged}, ends: 10 * sec, slack: sec, requests: 2},
		"quiet for good, twice":             {server: script{ht.CutAfter(5000, v1, ht.Hang), ht.CutAfter(5000, v1, ht.Hang), v1}, ends: 20 * sec, slack: 2 * sec, requests: 3},
		"three pauses, and no ranges":       {server: script{pausing(original, 4, 15*sec, "ETag", `"1"`)}, ends: 45 * sec, requests: 2},
		"pauses under 10 s":                 {server: script{pausing(original, 4, 9*sec, "ETag", `"1"`)}, ends: 27 * sec, requests: 1},
		"the replacement is silent":         {server: script{halting, ht.Hang}, ends: 30 * sec, requests: 3},
		"the replacement brings no bytes":   {server: script{halting, ht.CutAfter(0, v1, ht.Hang)}, ends: 30 * sec, requests: 3},
		"the replacement is refused":        {server: script{halting, ht.Reply(410, "")}, ends: 30 * sec, requests: 2},
		"the replacement fails":             {server: script{halting, ht.Unavailable}, ends: 30 * sec, requests: 4},
		"the replacement has changed":       {server: script{halting, v2}, ends: 30 * sec, requests: 2},
		"the replacement differs, untagged": {server: script{pausing(original, 2, 30*sec, "Content-Length", length), file(other, "", time.Time{})}, ends: 30 * sec, requests: 2},
		"a stream is left alone":            {server: script{pausing(original, 2, time.Hour)}, ends: time.Hour, requests: 1},
		"so is the reply to a write":        {method: "PUT", server: script{pausing(original, 2, time.Hour, "ETag", `"1"`)}, ends: time.Hour, requests: 1},
		"a stall timeout of zero":           {opt: httpx.WithStallTimeout(0), server: script{pausing(original, 2, time.Hour, "ETag", `"1"`), v1}, ends: time.Hour, requests: 1},
	}
	for name, tt := range calls {
		tt.status, tt.body = 200, string(original)
		calls[name] = tt
	}
	checkSilentCalls(t, calls)
}

func TestTenMinutesOfSilence(t *testing.T) {
	const limit, hour = 10 * time.Minute, time.Hour
	slow := script{ht.Late(hour, ht.OK), ht.Hang}
	checkSilentCalls(t, map[string]silentCall{
		"end a GET":        {server: script{ht.Hang}, ends: limit, slack: 30 * sec, requests: 3},
		"end a PUT":        {method: "PUT", server: script{ht.Hang}, ends: limit, requests: 1},
		"end a keyed POST": {method: "POST", header: []string{"Idempotency-Key", "k"}, server: script{ht.Hang}, unknown: true, ends: limit, requests: 1},
		"end a download":   {server: script{ht.CutAfter(5000, v1, ht.Hang), ht.Hang}, ends: limit, slack: 30 * sec, requests: 4},

		"not a POST":                   {method: "POST", server: slow, status: 200, body: "ok", ends: hour, requests: 1},
		"not with 1xx replies":         {method: "PUT", server: script{processing(3, 9*time.Minute)}, status: 200, body: "ok", ends: 27 * time.Minute, requests: 1},
		"not with bytes between":       {server: script{pausing(original, 4, 9*time.Minute, "ETag", `"1"`), ht.Hang}, status: 200, body: string(original), ends: 27 * time.Minute, requests: 4},
		"not under a deadline":         {deadline: 2 * hour, server: slow, status: 200, body: "ok", ends: hour, requests: 2},
		"not a body under a deadline":  {deadline: 2 * hour, server: script{pausing(original, 2, hour, "ETag", `"1"`), ht.Hang}, status: 200, body: string(original), ends: hour, requests: 4},
		"not under Client.Timeout":     {timeout: 2 * hour, server: slow, status: 200, body: "ok", ends: hour, requests: 2},
		"not under a time limit":       {opt: httpx.WithRetry(retry.WithMaxElapsed(2 * hour)), server: slow, status: 200, body: "ok", ends: hour, requests: 2},
		"not under an attempt timeout": {opt: httpx.WithRetry(retry.WithAttemptTimeout(2 * hour)), server: slow, status: 200, body: "ok", ends: hour, requests: 2},
	})
}
