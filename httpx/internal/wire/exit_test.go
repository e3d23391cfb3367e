package wire

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/httpx/internal/replay"
	"github.com/retrykit/retrykit/httpx/internal/silence"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// tooLate is a clock on which an attempt's time is up just as it would be repeated.
type tooLate struct{ clock.Clock }

func (tooLate) Sleep(context.Context, time.Duration) error { return context.DeadlineExceeded }

func TestRetiringAConnectionIsNoFaultOfTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP2, ht.Reply(503, ""))
		req, _ := http.NewRequest("PUT", s.URL, nil)
		order := &Order{
			Next: s.Transport, Request: req, Body: new(replay.Source), Host: new(conns.Host),
			Clock: tooLate{clock.Real()}, Watch: new(silence.Watch), Class: Idempotent,
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		_, _, err := new(Trip).Send(ctx, cancel, order)
		tu.Is(t, err, nil)
		_, facts, err := new(Trip).Send(ctx, cancel, order)
		tu.IsNot(t, err, nil)
		tu.Equal(t, "facts", facts, Facts{Connected: true, Unsent: true})
	})
}
