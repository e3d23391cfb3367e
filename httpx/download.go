package httpx

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/ranges"
	"github.com/retrykit/retrykit/httpx/internal/replay"
	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// ErrChanged matches the error of a download that was not resumed because the
// server now has another version of the resource, or sent another part of it.
var ErrChanged = ranges.ErrChanged

// A download is a GET body that is fetched again, from where it stopped, when it
// breaks or goes silent. It is made of pieces, one response each.
type download struct {
	origin *call
	watch  *silence.Watch // which the first attempt no longer needs

	// These are the reader's, and while the watch runs, its listener's.
	progress
	piece   piece
	reader  silence.Reader
	spare   int    // copies that silence may yet start
	rival   *rival // a replacement for the silent piece
	mending bool   // the reader itself is fetching the next piece
	stalled error  // why the piece was aborted
	err     error  // what ended the download

	stopper stopper
}

// A piece is one response's share of a download.
type piece struct {
	body  io.ReadCloser
	wire  *wire.Body
	rest  ranges.Rest
	ahead []byte           // read from body, and not yet delivered
	err   error            // what follows those bytes; io.EOF ends the download
	at    *ranges.Position // after it was joined
}

// newDownload returns the body of a's response as a download, or nil if it
// could not be fetched again.
func (c *call) newDownload(a *attempt) io.ReadCloser {
	if attempts, _ := c.loop.Limits(); attempts == 1 || methodOf(c.req) != http.MethodGet || replay.HasBody(c.req) {
		return nil
	}
	var at ranges.Position
	if !at.Start(a.answer.resp) {
		return nil
	}
	d := &download{origin: c, watch: &a.watch, spare: maxSilenceCopies}
	d.req, d.member, d.at, d.mark = c.req, a.to.member(), at, at.Progress()
	if a.copy == original {
		d.spare = c.field.spareCopies()
	}
	first := c.cfg.firstSilence()
	if !c.cfg.stallSet {
		first = silence.Sooner(first, c.cfg.idle/2) // leaves a replacement time to help
	} else if !at.Ranged() {
		first = 0 // to cancel it would be to meet the same pause again
	}
	d.watch.Init(&c.transport.timers, c.loop.Clock(), d, silence.Sooner(first, c.cfg.idle))
	d.use(piece{body: a.answer.body(), wire: a.answer.wire})
	if at.Length() >= largeSize {
		return largeDownload{d, bufio.NewReaderSize(d, largeRead)}
	}
	return d
}

// use makes p the piece that is read.
func (d *download) use(p piece) {
	d.piece, d.stalled = p, nil
	d.reader = silence.Reader{Watch: d.watch, Body: p.body, Chunked: p.wire.Chunked()}
	d.stopper.watch(p.body, p.wire)
}

func (d *download) Read(p []byte) (n int, err error) {
	waited := false // in this Read, so that the silence goes on
	for d.err == nil {
		switch piece := &d.piece; {
		case len(piece.ahead) == 0 && piece.err == io.EOF:
			d.end(io.EOF)
		case n > 0 || len(p) == 0:
			return n, nil
		case len(piece.ahead) > 0:
			n = copy(p, piece.ahead)
			piece.ahead = piece.ahead[n:]
			d.at.Advance(p[:n])
		case piece.err == nil:
			n, waited = d.readPiece(p), true
			d.at.Advance(p[:n])
		default:
			if !waited {
				d.watch.Begin()
				d.watch.Pause()
			}
			d.replacePiece()
		}
	}
	return n, d.err
}

// readPiece reads from the piece, unless a rival gets there first.
func (d *download) readPiece(p []byte) (n int) {
	n, d.piece.err = d.piece.rest.Read(&d.reader, p)
	if d.stalled != nil {
		d.piece.err = d.stalled
	}
	r := d.rival
	if r == nil {
		return n
	}
	if n > 0 || d.piece.err == nil || d.piece.err == io.EOF {
		r.cancel()
		d.spare = 0 // it came back by itself, so its pauses are its own
	}
	d.awaitMend(r.wait)
	if d.rival = nil; r.err != nil {
		return n
	}
	d.spare = maxSilenceCopies
	d.adopt(&r.mend)
	return 0
}

// replacePiece follows a piece that has broken with another, or ends the download.
func (d *download) replacePiece() {
	broke := d.piece.err
	_, silent := errors.AsType[silenceError](broke)
	stopped := d.stopper.reason()
	switch req := d.origin.req; {
	case d.at.AtEnd() && (silent || stopped != nil || nethttp.Cut(broke)):
		d.end(io.EOF)
	case stopped != nil:
		d.end(stopped)
	case req.Context().Err() != nil || canceled(req):
		d.end(interrupted(req, broke))
	case d.at.AtEnd() || nethttp.Corrupt(broke) || errors.Is(broke, ErrChanged):
		d.end(broke)
	default:
		_ = d.piece.body.Close()
		m := d.newMend(broke, maxSilenceCopies)
		ctx, cancel := d.stopper.context(req.Context())
		defer cancel()
		if d.awaitMend(func() { m.run(ctx) }); m.err == nil {
			d.adopt(&m)
		} else if stopped = d.stopper.reason(); stopped != nil {
			d.end(stopped)
		} else {
			d.end(m.err)
		}
	}
}

func (d *download) newMend(broke error, spare int) mend {
	return mend{origin: d.origin, progress: d.progress, broke: broke, spare: spare, watch: d.watch}
}

// awaitMend keeps the idle timeout running during wait.
func (d *download) awaitMend(wait func()) {
	if d.mending = true; d.origin.cfg.idle > 0 {
		d.watch.Resume()
	}
	wait()
	d.watch.Pause()
	d.mending = false
}

func (d *download) adopt(m *mend) {
	_ = d.piece.body.Close()
	if d.progress = m.progress; m.piece == nil {
		d.piece.err = io.EOF
	} else {
		d.use(*m.piece)
	}
}

func (d *download) end(err error) {
	d.watch.Stop()
	_ = d.piece.body.Close()
	if d.err = err; err != io.EOF {
		d.err = d.origin.ledger.guard(&d.origin.plan, err)
	}
}

// Silent implements silence.Listener.
func (d *download) Silent(quiet time.Duration) time.Duration {
	o := d.origin
	limit := o.silenceLimit(true)
	if o.cfg.stallSet { // a stall ends only the piece
		limit = idleError(o.cfg.idle)
	}
	switch {
	case limit.limit > 0 && quiet >= limit.limit:
		d.piece.wire.Suspect()
		d.stopper.stop(&resumeError{d.at.Offset(), limit})
		return 0
	case d.mending:
	case d.rival != nil && !d.rival.spent.Load():
	case o.cfg.stallSet:
		d.stalled = stallError(o.cfg.stall)
		d.piece.wire.Suspect()
		d.piece.wire.Abort()
	case d.spare > 0 && !d.at.AtEnd():
		d.piece.wire.Suspect()
		ctx, cancel := d.stopper.context(o.req.Context())
		d.rival = startRival(ctx, cancel, d.newMend(stallError(quiet), d.spare-1), d.piece.wire)
	}
	if d.rival != nil {
		return silence.Sooner(quiet+rivalAgain, limit.limit)
	}
	return limit.limit
}

func (d *download) Close() error {
	d.watch.Stop()
	return d.stopper.close()
}

const largeSize, largeRead = 1 << 20, 32 << 10

// A largeDownload gathers small reads, each of which would read the clock.
type largeDownload struct {
	*download
	buffer *bufio.Reader
}

func (d largeDownload) Read(p []byte) (int, error) {
	if d.stopper.reason() == http.ErrBodyReadAfterClose {
		return 0, http.ErrBodyReadAfterClose
	}
	return d.buffer.Read(p)
}
