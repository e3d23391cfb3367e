package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"sync/atomic"
)

// A Body is the body of a Trip's response. It ends the attempt's context when
// it is done with, since until then the caller's context has to keep that.
type Body struct {
	trip *Trip
	ctx  context.Context
	src  io.ReadCloser

	absent    bool
	chunked   bool
	unsized   bool
	uploading bool // the server may still be reading the request

	reading, closed atomic.Bool
}

func (b *Body) init(ctx context.Context, t *Trip, resp *http.Response) {
	b.trip, b.ctx, b.src = t, ctx, resp.Body
	b.chunked, b.unsized = len(resp.TransferEncoding) > 0, resp.ContentLength < 0
	b.uploading = resp.ProtoMajor == 2 && resp.StatusCode < 300 && t.upload != nil
	// HTTP/2 has an empty struct of its own in place of NoBody.
	b.absent = resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols ||
		t.order.Request.Method == http.MethodHead || resp.ProtoMajor == 2 && reflect.TypeOf(resp.Body).Size() == 0
}

// Absent reports whether there is nothing to read that depends on the attempt.
// The body of a 101 is a connection, which outlives the request's context.
func (b *Body) Absent() bool { return b.absent }

// Chunked reports whether the body is in HTTP/1's chunked coding.
func (b *Body) Chunked() bool { return b.chunked }

func (b *Body) Read(p []byte) (int, error) {
	live := b.ctx.Err() == nil
	b.reading.Store(true)
	n, err := b.src.Read(p)
	b.reading.Store(false)
	if err == nil {
		return n, nil
	}
	// A server that sees the client leave may end its chunks properly, so a
	// cancelled Read can fake an EOF.
	if err == io.EOF && b.unsized && live && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	if err != io.EOF && errors.Is(context.Cause(b.ctx), context.DeadlineExceeded) {
		b.Suspect()
	}
	b.Release()
	return n, err
}

// Close ends a Read that is in progress first, as net/http may wait for it.
func (b *Body) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	if b.reading.Load() {
		b.Abort()
	}
	defer b.Release()
	return b.src.Close()
}

// Abort ends the attempt at once, and with it any Read.
func (b *Body) Abort() { b.trip.cancel(nil) }

// Suspect is [Trip.Suspect].
func (b *Body) Suspect() { b.trip.Suspect() }

// Release ends the attempt's context, once the request too has been sent. While
// the body is unread, that costs an HTTP/1 connection.
func (b *Body) Release() {
	if !b.uploading || !b.trip.upload.Defer(b.trip.cancel) {
		b.trip.cancel(nil)
	}
}
