// Package readahead reads the start of a stream before it is asked for, or on
// behalf of a reader who may have to stop waiting.
package readahead

import (
	"io"
	"slices"
	"sync"
)

// A Buffer holds the first bytes of a stream. It reads them on a goroutine of
// its own, which ends when it has read what was asked or the stream is closed.
// Except for Init, its methods need it to be locked.
type Buffer struct {
	sync.Mutex
	Changed sync.Cond // is broadcast after each read
	Bytes   []byte
	Err     error // from the stream, after Bytes

	src     io.Reader
	most    int    // the longest that Bytes will be asked to be
	want    int    // read until Bytes is this long
	limit   int    // but never make it longer than this
	filled  func() // if set, it is called when the reading stops
	filling bool
}

// Init sets the stream, and the most that will be held of it.
func (b *Buffer) Init(src io.Reader, most int) { b.src, b.most, b.Changed.L = src, most, &b.Mutex }

// Fill asks for Bytes to reach the length want, and no more than limit.
func (b *Buffer) Fill(want, limit int) {
	b.want, b.limit = want, limit
	if !b.filling && b.short() {
		b.filling = true
		go b.run()
	}
}

func (b *Buffer) short() bool { return b.Err == nil && len(b.Bytes) < b.want }

func (b *Buffer) run() {
	const minStep, maxStep = 1 << 10, 64 << 10 // beyond that, Grow's own steps are ample
	b.Lock()
	defer b.Unlock()
	for b.short() {
		held := len(b.Bytes)
		if held == cap(b.Bytes) {
			b.Bytes = slices.Grow(b.Bytes, min(max(8*held, minStep), maxStep, b.most-held))
		}
		free := b.Bytes[held:min(cap(b.Bytes), b.limit)] // no one else touches it
		b.Unlock()
		n, err := b.src.Read(free)
		b.Lock()
		if b.Bytes = b.Bytes[:held+n]; b.Err == nil {
			b.Err = err
		}
		b.Changed.Broadcast()
	}
	if b.filling = false; b.filled != nil {
		b.filled()
	}
	b.Changed.Broadcast()
}
