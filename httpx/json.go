package httpx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
)

const maxErrorBody = 64 << 10

// ErrTooLarge matches the error of a reply to [JSON] that exceeds [WithMaxJSONSize].
var ErrTooLarge = errors.New("reply is too large")

// A jsonCall is how the transport shows JSON the call of the latest hop.
type jsonCall = atomic.Pointer[call]

// JSON sends req with client, or with http.DefaultClient if that is nil, and
// decodes the reply into a T. It sends "Accept: application/json" unless req
// has an Accept header.
//
// A [Transport] reads the reply inside the attempt, so one that is cut is
// retried; malformed JSON is not. With any other transport there is one
// attempt. A status outside 2xx gives a [*StatusError], and an empty 204 the
// zero T.
//
// The error of a write matches [ErrOutcomeUnknown] unless the request was
// never sent, or its one attempt was plainly refused, as by a 400.
func JSON[T any](client *http.Client, req *http.Request) (T, error) {
	var value T
	if err := fetchJSON(client, req, &value); err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

func fetchJSON(client *http.Client, req *http.Request, into any) error {
	if client == nil {
		client = http.DefaultClient
	}
	var latest jsonCall
	if opts := overrides(req.Context()); opts != nil { // another transport would not check them
		if err := new(config).with(opts).invalid; err != nil {
			(&call{req: req}).close()
			return err
		}
	}
	sent := req.WithContext(Override(req.Context(), func(c *config) { c.json = &latest }))
	if req.Header.Get("Accept") == "" {
		sent.Header = copyHeader(req.Header)
		sent.Header.Set("Accept", "application/json")
	}
	resp, err := client.Do(sent)
	c := latest.Load()
	if c == nil {
		c = foreignCall(req)
	}
	if err != nil {
		if named, ok := errors.AsType[*url.Error](err); ok {
			named.URL = c.req.URL.Host // and not its query
		}
		return c.guard(err)
	}
	defer resp.Body.Close()

	if resp.StatusCode/100 != 2 {
		return c.statusError(resp)
	}
	f := failure{call: c, outcome: policy.Answered}
	data, err := readLimited(resp.Body, resp.ContentLength, c.cfg.maxJSON)
	switch {
	case errors.Is(err, ErrTooLarge):
	case err != nil:
		f.outcome, f.transient = policy.Failure, true
	case len(data) == 0 && resp.StatusCode == http.StatusNoContent:
		return nil
	default:
		if err = json.Unmarshal(data, into); err == nil {
			return nil
		}
		err = decodeError{err}
	}
	f.cause = fmt.Errorf("reading the reply: %w", err)
	return c.guard(new(f))
}

// A decodeError says what was wrong with a reply without quoting it, as the
// errors of package json and of UnmarshalJSON methods do.
type decodeError struct{ error }

func (e decodeError) Unwrap() error { return e.error }

func (e decodeError) Error() string {
	if syntax, ok := errors.AsType[*json.SyntaxError](e.error); ok {
		return fmt.Sprintf("%v at byte %d", syntax, syntax.Offset) // it quotes one character
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](e.error); ok {
		kind, _, _ := strings.Cut(mismatch.Value, " ")
		return fmt.Sprintf("the JSON %s at byte %d does not fit %s", kind, mismatch.Offset, strings.TrimSpace(mismatch.Field+" "+mismatch.Type.String()))
	}
	return fmt.Sprintf("a JSON value was rejected with a %T; unwrap this error for it", e.error)
}

// foreignCall stands in for a call that went through another transport, where
// a write may have reached the server whatever the error.
func foreignCall(req *http.Request) *call {
	c := &call{req: req, cfg: defaultConfig().with(overrides(req.Context())), clock: clock.Real()}
	c.assess()
	c.reached.Store(c.write)
	return c
}

func (c *call) statusError(resp *http.Response) error {
	err := &StatusError{StatusCode: resp.StatusCode, Header: copyHeader(resp.Header), request: c.label(), wait: retryAfter(resp.Header, c.clock)}
	err.Header.Del("Set-Cookie")
	// The status is the news: an explanation that is cut or slow stays short.
	err.Body = newEarlyBody(resp.Body).start(maxErrorBody).peek(maxErrorBody, peekTime)
	if err.Retryable() || err.StatusCode >= 500 || c.sent.Load() > 1 || c.earlier {
		return c.guard(err)
	}
	return c.final(err)
}

// A wholeBody is a response body that was read inside its attempt.
type wholeBody struct{ *bytes.Buffer }

func (wholeBody) Close() error { return nil }

// readWhole replaces the response's body with its contents.
func (a *attempt) readWhole() error {
	data, err := readLimited(watchedBody{a}, a.resp.ContentLength, a.call.cfg.maxJSON)
	if err == nil {
		_ = a.Close()
		a.body = wholeBody{bytes.NewBuffer(data)}
	}
	return err
}

// readLimited reads all of body, whose length is given if it is known.
func readLimited(body io.Reader, length, limit int64) ([]byte, error) {
	if whole, ok := body.(wholeBody); ok {
		return whole.Bytes(), nil
	}
	if length <= limit {
		const trusted = 1 << 20 // how much to allocate on the server's word
		buf := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), trusted)+bytes.MinRead))
		n, err := buf.ReadFrom(io.LimitReader(body, min(limit, math.MaxInt64-1)+1))
		if n <= limit {
			return buf.Bytes(), err
		}
	}
	return nil, fmt.Errorf("%w: over %d bytes (see httpx.WithMaxJSONSize)", ErrTooLarge, limit)
}
