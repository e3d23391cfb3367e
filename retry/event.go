package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/retrykit/retrykit/internal/latency"
	"github.com/retrykit/retrykit/policy"
)

// An Event tells an observer of a retry, or of the end of a call. There is one
// for each failed attempt that a wait follows, and one at the end.
type Event struct {
	Stop    Stop           // [Retrying], or why the call ended
	Name    string         // from [WithName]
	Attempt int            // how many times the operation has run
	Retries int            // how many Retrying events came before this one
	Outcome policy.Outcome // of the last attempt that was asked for
	Err     error          // the failure to be retried, or the call's error
	Delay   time.Duration  // the wait that follows a Retrying event
	Elapsed time.Duration  // since the call began
	Copies  int            // how many of the runs were copies that raced an earlier one
	Why     Why            // set if Stop is [NotRetried]

	// Set by an [Adapter], such as package httpx. Status is 0 if there was no response.
	Method string // of the HTTP request or the RPC
	Host   string // that was called
	Status int    // of the HTTP response
}

// A Why says why a failure was not retried. Its text is fit for a metric label.
type Why string

// The values of [Event.Why]. An [Adapter] may have others.
const (
	WhyPermanent    Why = "permanent"     // the error was marked [Permanent]
	WhyFiltered     Why = "filtered"      // [WithRetryIf] or a classifier refused it
	WhyNotRetryable Why = "not_retryable" // it is of a kind that does not pass, as a 404
	WhyUnsafe       Why = "unsafe"        // a repeat might apply a write twice
	WhyBodyNotHeld  Why = "body_not_held" // the request's body cannot be sent again
	WhyToldNotTo    Why = "told_not_to"   // the server asked for no retry
)

// A Stop says why a call ended, or that it has not. To make a classifier of
// package httpx stop a call, see httpx.Stop instead.
type Stop uint8

// The values of [Event.Stop].
const (
	Retrying   Stop = iota // the call goes on after a wait
	Succeeded              // the operation succeeded
	NotRetried             // its error is not one to retry
	Exhausted              // attempts or time ran out
	Canceled               // the caller's context ended
	Refused                // a policy refused an attempt
)

// String returns a lower-case name, fit for a metric label.
func (s Stop) String() string {
	names := [...]string{"retrying", "succeeded", "not_retried", "exhausted", "canceled", "refused"}
	if int(s) >= len(names) {
		return "unknown"
	}
	return names[s]
}

// announce tells the adapter and the observers that a wait follows a failure.
func (c *state) announce(r *result, delay time.Duration) {
	if c.race != nil && c.race.latest != nil {
		c.race.latest.Hold()
	}
	if c.observed() {
		c.emit(r, r.err, delay)
	}
	c.retries++
}

func (c *state) emit(r *result, err error, delay time.Duration) {
	e := Event{
		Stop: r.stop, Name: c.name, Attempt: c.runs, Retries: c.retries, Outcome: r.outcome, Err: err, Delay: delay,
		Elapsed: latency.Now(c.clock).Sub(c.began), Copies: c.copies,
	}
	if r.stop == NotRetried {
		e.Why = r.why
	}
	if c.race != nil {
		e = c.race.adapter.Label(e, c.race.latest)
	}
	if c.observe != nil {
		c.observe(c.ctx, e)
	}
	if c.tracer != nil {
		c.tracer.Observe(c.ctx, e)
	}
}

func (e *Event) log(ctx context.Context, l *slog.Logger) {
	level, message := slog.LevelWarn, "gave up"
	switch {
	case e.Stop == Retrying:
		level, message = slog.LevelInfo, "retrying"
	case e.Stop == Succeeded && e.Retries > 0:
		level, message = slog.LevelInfo, "recovered"
	case e.Stop <= NotRetried && e.Retries == 0 && e.Outcome.Healthy():
		level, message = slog.LevelDebug, "done"
	}
	if !l.Enabled(ctx, level) {
		return
	}
	attrs := make([]slog.Attr, 0, 9)
	if e.Name != "" {
		attrs = append(attrs, slog.String("name", e.Name))
	}
	if e.Method != "" {
		attrs = append(attrs, slog.String("method", e.Method), slog.String("host", e.Host))
	}
	if e.Status != 0 {
		attrs = append(attrs, slog.Int("status", e.Status))
	}
	attrs = append(attrs, slog.Int("attempt", e.Attempt))
	if e.Stop == Retrying {
		attrs = append(attrs, slog.Duration("delay", e.Delay))
	} else {
		attrs = append(attrs, slog.String("stop", e.Stop.String()))
	}
	if e.Why != "" {
		attrs = append(attrs, slog.String("why", string(e.Why)))
	}
	if e.Copies > 0 {
		attrs = append(attrs, slog.Int("copies", e.Copies))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	l.LogAttrs(ctx, level, message, attrs...)
}
