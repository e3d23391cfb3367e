package httpx

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// retryAfter returns the wait that a response asks for, or 0 if it is absent,
// past or unreadable.
func retryAfter(h http.Header, c clock.Clock) time.Duration {
	if d, ok := parseWait(h.Get("Retry-After-Ms"), time.Millisecond); ok {
		return d
	}
	value := strings.TrimSpace(h.Get("Retry-After"))
	if d, ok := parseWait(value, time.Second); ok || value == "" {
		return d
	}
	when, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return until(when, h, c)
}

// hintOf returns the wait that an error asks for, or 0.
func hintOf(err error) time.Duration {
	if own, ok := errors.AsType[interface {
		error
		RetryAfter() time.Duration
	}](err); ok {
		return own.RetryAfter()
	}
	return 0
}

// parseWait reads a decimal number of units. One too large saturates.
func parseWait(value string, unit time.Duration) (time.Duration, bool) {
	value = strings.TrimSpace(value)
	if value == "" || strings.Trim(value, "0123456789.") != "" { // ParseFloat also takes signs, NaN and Inf
		return 0, false
	}
	n, err := strconv.ParseFloat(value, 64)
	if ns := math.Round(n * float64(unit)); ns < math.MaxInt64 {
		return time.Duration(ns), err == nil
	}
	return math.MaxInt64, true
}

// until returns the time to an instant that a response names, on the server's
// own clock if the response has a Date.
func until(when time.Time, h http.Header, c clock.Clock) time.Duration {
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = c.Now()
	}
	return max(when.Sub(now), 0)
}
