package httpx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strings"

	"github.com/retrykit/retrykit/policy"
)

// ErrTooLarge matches the error of a reply to [JSON] that exceeds [WithMaxJSONSize].
var ErrTooLarge = errors.New("reply is too large")

// JSON is [Do], and decodes the reply into a T. It sends
// "Accept: application/json" unless req has an Accept header.
//
// A [Transport] reads the reply inside the attempt, so one that is cut is
// retried; malformed JSON is not. With any other transport there is one
// attempt. An empty 204 gives the zero T.
func JSON[T any](client *http.Client, req *http.Request) (T, error) {
	var value T
	if err := fetchJSON(client, req, &value); err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

func fetchJSON(client *http.Client, req *http.Request, into any) error {
	if req.Header.Get("Accept") == "" {
		req = withHeader(req)
		req.Header.Set("Accept", "application/json")
	}
	e := newErrand(req, true)
	resp, err := e.run(client)
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	c := e.lastCall(resp, nil)
	f := failure{req: c.req, outcome: policy.Answered}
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
	return c.ledger.guard(&c.plan, new(f))
}

// A decodeError says what was wrong with a reply without quoting it, as the
// errors of package json and of UnmarshalJSON methods do.
type decodeError struct{ error }

// quoted matches the input in the text of a syntax error.
var quoted = regexp.MustCompile(" ['\"`].*['\"`]")

func (e decodeError) Unwrap() error { return e.error }

func (e decodeError) Error() string {
	if syntax, ok := errors.AsType[*json.SyntaxError](e.error); ok {
		return fmt.Sprintf("%s at byte %d", quoted.ReplaceAllString(syntax.Error(), ""), syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](e.error); ok {
		kind, _, _ := strings.Cut(mismatch.Value, " ")
		return fmt.Sprintf("the JSON %s at byte %d does not fit %s", kind, mismatch.Offset, mismatch.Type) // its Field may hold the keys of a map
	}
	return fmt.Sprintf("a JSON value was rejected with a %T; unwrap this error for it", e.error)
}

// A wholeBody is a response body that was read inside its attempt.
type wholeBody struct{ *bytes.Buffer }

func (wholeBody) Close() error { return nil }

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
