package connectretry_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/sdks/connectretry"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

type text = wrapperspb.StringValue

const get, order = "/shop.Stock/Get", "/shop.Stock/Order"

var onlyReads = connect.WithIdempotency(connect.IdempotencyNoSideEffects)

func dial(server *ht.Server, procedure string, opts ...connect.ClientOption) *connect.Client[text, text] {
	client := connectretry.NewClient(server.Transport, []string{get}, rig.Instant())
	return connect.NewClient[text, text](client, server.URL+procedure, opts...)
}

// failingTwice echoes, after failing with the code on its first two calls.
func failingTwice(procedure string, code connect.Code) http.HandlerFunc {
	var calls atomic.Int32
	return connect.NewUnaryHandlerSimple(procedure, func(_ context.Context, in *text) (*text, error) {
		if calls.Add(1) <= 2 {
			return nil, connect.NewError(code, errors.New("no"))
		}
		return in, nil
	}, onlyReads).ServeHTTP
}

func TestUnaryCalls(t *testing.T) {
	type options = []connect.ClientOption
	for name, tt := range map[string]struct {
		procedure      string
		opts           options
		code           connect.Code
		size, requests int
	}{
		"unavailable":        {get, nil, connect.CodeUnavailable, 10, 3},
		"resource exhausted": {get, nil, connect.CodeResourceExhausted, 10, 3},
		"internal":           {get, nil, connect.CodeInternal, 10, 3},
		"a message of 1 MiB": {get, nil, connect.CodeUnavailable, 1 << 20, 3},
		"not found":          {get, nil, connect.CodeNotFound, 10, 1},
		"not declared":       {order, nil, connect.CodeUnavailable, 10, 1},
		"sent as a GET":      {order, options{onlyReads, connect.WithHTTPGet()}, connect.CodeUnavailable, 10, 3},
		"gRPC hides it":      {get, options{connect.WithGRPC()}, connect.CodeUnavailable, 10, 1},
	} {
		t.Run(name, func(t *testing.T) {
			ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
				server, sent := ht.Loopback(t, p, failingTwice(tt.procedure, tt.code)), strings.Repeat("x", tt.size)
				reply, err := dial(server, tt.procedure, tt.opts...).CallUnary(t.Context(), connect.NewRequest(wrapperspb.String(sent)))
				if rig.Equal(t, "requests", tt.requests, server.Count()); tt.requests == 1 {
					rig.Equal(t, "code", tt.code, connect.CodeOf(err))
					return
				}
				rig.Must(t, err)
				rig.Equal(t, "the echo is right", true, reply.Msg.GetValue() == sent)
			})
		})
	}
}

func TestALostReply(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		server := ht.Loopback(t, p, ht.Abort)
		err := retry.Do(t.Context(), func(ctx context.Context) error {
			_, err := dial(server, order).CallUnary(ctx, connect.NewRequest(&text{}))
			return err
		})
		rig.ErrorIs(t, err, httpx.ErrOutcomeUnknown)
		rig.Equal(t, "requests", 1, server.Count())
	})
}

func TestABidirectionalStreamPassesThrough(t *testing.T) {
	server := ht.Loopback(t, ht.HTTP2, connect.NewBidiStreamHandler(order, func(_ context.Context, s *connect.BidiStream[text, text]) error {
		for in, err := s.Receive(); err == nil; in, err = s.Receive() {
			if err := s.Send(in); err != nil {
				return err
			}
		}
		return nil
	}).ServeHTTP)
	stream := dial(server, order).CallBidiStream(t.Context())
	for _, sent := range []string{"one", strings.Repeat("x", 100<<10), "three"} {
		rig.Must(t, stream.Send(wrapperspb.String(sent)))
		echo, err := stream.Receive()
		rig.Must(t, err)
		rig.Equal(t, "the echo is right", true, echo.GetValue() == sent)
	}
	rig.Must(t, errors.Join(stream.CloseRequest(), stream.CloseResponse()))
}
