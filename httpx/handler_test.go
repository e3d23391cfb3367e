package httpx_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// record returns the response of h to a GET with the context.
func record(ctx context.Context, h http.Handler) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, "GET", "/", nil))
	return w
}

// withAndWithoutPolicies runs f on a server of each of the two kinds of handler.
func withAndWithoutPolicies(t *testing.T, p ht.Protocol, next http.HandlerFunc, f func(*ht.Server)) {
	f(ht.Piped(t, p, httpx.NewHandler(next).ServeHTTP))
	f(ht.Piped(t, p, httpx.NewHandler(next, policy.NewBulkhead(1)).ServeHTTP))
}

func TestAHandlerSaysWhenAFailureHasBeenRetried(t *testing.T) {
	type row struct {
		below script // answers the handler's call
		then  http.HandlerFunc
		says  string
	}
	down, failed := script{ht.Unavailable}, ht.Reply(502, "")
	eachInBubbles(t, map[string]row{
		"its call gave up":         {down, failed, "false"},
		"on lost replies":          {script{ht.Abort}, failed, "false"},
		"its call was told not to": {script{ht.Reply(500, "", "X-Should-Retry", "False")}, failed, "false"},
		"its own failure":          {script{ht.OK}, failed, ""},
		"its call recovered":       {script{ht.Unavailable, ht.OK}, failed, ""},
		"its call got a 404":       {script{ht.Reply(404, "")}, failed, ""},
		"it has a fallback":        {down, ht.OK, ""},
		"it answers 429":           {down, ht.Reply(429, ""), ""},
		"it has its own word":      {down, ht.Reply(502, "", "X-Should-Retry", "true"), "true"},
		"after early hints":        {down, func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(103); failed(w, r) }, "false"},
		"after a copy of nothing": {down, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, iotest.ErrReader(tu.ErrBoom))
			failed(w, r)
		}, "false"},
	}, func(t *testing.T, p ht.Protocol, tt row) {
		withAndWithoutPolicies(t, p, func(w http.ResponseWriter, r *http.Request) {
			below := ht.Piped(t, p, tt.below...)
			_, _ = send(client(below.Transport), request(r.Context(), "GET", below.URL, nil))
			tt.then(w, r)
		}, func(s *ht.Server) {
			resp, err := s.Transport.RoundTrip(get(t, s.URL))
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			tu.Equal(t, "X-Should-Retry", resp.Header.Get("X-Should-Retry"), tt.says)
		})
	})
}

func TestAHandlerJudgesEachRequestByItsOwnCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := []error{tu.ErrBoom, nil}
		h := httpx.NewHandler(httpx.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = retry.Do(r.Context(), func(context.Context) error { return failures[0] })
			failures = failures[1:]
			w.WriteHeader(500)
		})))
		tu.Equal(t, "after a loop that gave up", record(t.Context(), h).Header()["X-Should-Retry"], []string{"false"})
		tu.Equal(t, "on the next request", record(t.Context(), h).Header()["X-Should-Retry"], nil)
	})
}

func TestAHandlerShedsLoad(t *testing.T) {
	type row struct {
		policy     policy.Policy
		first      http.HandlerFunc
		retryAfter string
	}
	eachCase(t, map[string]row{
		"a full bulkhead":   {policy.NewBulkhead(1, policy.WithSlotWait(0)), ht.Late(sec, ht.OK), "1"},
		"an open breaker":   {policy.NewBreaker(policy.WithFailures(1), policy.WithCooldown(30*sec)), ht.Unavailable, "30"},
		"a gate that hints": {policy.Gate(func(context.Context) error { return retry.After(tu.ErrBoom, 2500*ms) }), ht.OK, "3"},
		"a gate that skips": {policy.Gate(func(context.Context) error { return policy.ErrSkip }), ht.OK, "1"},
	}, func(t *testing.T, tt row) {
		synctest.Test(t, func(t *testing.T) {
			h := httpx.NewHandler(tt.first, tt.policy)
			go record(t.Context(), h)
			synctest.Wait()
			w := record(t.Context(), h)
			tu.Equal(t, "status and headers", []any{w.Code, w.Header().Get("Retry-After"), w.Header().Get("X-Should-Retry")}, []any{503, tt.retryAfter, ""})
		})
	})
}

func TestAHandlersPoliciesLearnEachOutcome(t *testing.T) {
	type row struct {
		next    http.HandlerFunc
		outcome policy.Outcome
		hint    time.Duration
	}
	var leave context.CancelFunc
	eachCase(t, map[string]row{
		"200":             {ht.OK, policy.Success, 0},
		"nothing written": {func(http.ResponseWriter, *http.Request) {}, policy.Success, 0},
		"too late a 500":  {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("x")); w.WriteHeader(500) }, policy.Success, 0},
		"404":             {ht.Reply(404, ""), policy.Answered, 0},
		"429":             {ht.Reply(429, "", "Retry-After", "7"), policy.Throttled, 7 * sec},
		"500":             {ht.Reply(500, ""), policy.Failure, 0},
		"a panic":         {ht.Abort, policy.Abandoned, 0},
		"the client left": {func(http.ResponseWriter, *http.Request) { leave() }, policy.Abandoned, 0},
	}, func(t *testing.T, tt row) {
		var heard []any
		h := httpx.NewHandler(tt.next, policy.Funcs{After: func(_ context.Context, _ policy.Attempt, r policy.Result) {
			heard = append(heard, r.Outcome, r.RetryAfter)
		}})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		leave = cancel
		_ = tu.Panic(func() { record(ctx, h) })
		tu.Equal(t, "reports", heard, []any{tt.outcome, tt.hint})
	})
}

func TestStreamingWorksThroughAHandler(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		withAndWithoutPolicies(t, p, func(w http.ResponseWriter, r *http.Request) {
			control, later := http.NewResponseController(w), time.Now().Add(time.Hour)
			tu.Is(t, errors.Join(control.SetReadDeadline(later), control.SetWriteDeadline(later), control.EnableFullDuplex()), nil)
			_, _ = io.WriteString(w, "a")
			w.(http.Flusher).Flush()
			time.Sleep(sec)
			_, _ = io.WriteString(w, "b")
			tu.Is(t, control.Flush(), nil)
			<-r.Context().Done()
		}, func(s *ht.Server) {
			began := time.Now()
			resp, err := s.Transport.RoundTrip(get(t, s.URL))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			for i, want := range []byte("ab") {
				got, _ := bufio.NewReader(resp.Body).ReadByte()
				tu.Equal(t, "byte and time", []any{got, time.Since(began)}, []any{want, time.Duration(i) * sec})
			}
		})
	})
}

func TestHijackingWorksThroughAHandler(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		withAndWithoutPolicies(t, p, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := w.(http.Hijacker).Hijack()
			if errors.Is(err, http.ErrNotSupported) {
				_, _ = io.WriteString(w, "not supported")
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nhijacked")
		}, func(s *ht.Server) {
			want(t, plainOver(s.Transport), get(t, s.URL), answer{200, 1, map[ht.Protocol]string{ht.HTTP1: "hijacked", ht.HTTP2: "not supported"}[p]})
		})
	})
}

func TestAHandlerHidesNoRouteAndLeavesNoFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	files := func() int { found, _ := os.ReadDir(dir); return len(found) }
	var form bytes.Buffer
	parts := multipart.NewWriter(&form)
	part, _ := parts.CreateFormFile("file", "name")
	_, _ = part.Write(original)
	parts.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("POST /upload", func(_ http.ResponseWriter, r *http.Request) {
		tu.Is(t, r.ParseMultipartForm(1), nil)
		tu.Equal(t, "files while it is served", files(), 1)
	})
	req := post(t.Context(), "http://a.test/upload", "Content-Type", parts.FormDataContentType())
	req.Body = io.NopCloser(&form)
	httpx.NewHandler(mux).ServeHTTP(httptest.NewRecorder(), req)
	tu.Equal(t, "files and route", []any{files(), req.Pattern}, []any{0, "POST /upload"})
}

func TestNewHandlerRejectsNil(t *testing.T) {
	const says = "httpx: NewHandler: the handler and the policies must not be nil"
	tu.Equal(t, "no handler", tu.Panic(func() { httpx.NewHandler(nil) }), says)
	tu.Equal(t, "a nil function", tu.Panic(func() { httpx.NewHandler(http.HandlerFunc(nil)) }), says)
	tu.Equal(t, "a nil policy", tu.Panic(func() { httpx.NewHandler(found, (*policy.Breaker)(nil)) }), says)
}
