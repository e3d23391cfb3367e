package httpx

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/ranges"
	"github.com/retrykit/retrykit/httpx/internal/replay"
	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/policy"
)

// A connection that brings any bytes restarts the count of attempts, but only
// maxMeagre of them may bring less than a fair share: a thousandth of the
// whole, kept between these sizes.
const (
	maxMeagre    = 50
	minFairShare = 256
	maxFairShare = 64 << 10
)

var errMeagre = fmt.Errorf("gave up after %d connections that brought next to nothing", maxMeagre)

// progress is how far a download has got.
type progress struct {
	req     *http.Request // that fetches it
	member  string        // of a pool, that sent the latest piece
	at      ranges.Position
	mark    int64 // at.Progress() when the latest piece began
	resumes int
	meagre  int  // how many pieces were
	signed  bool // the server refuses a change to the headers that the caller set
}

// A mend fetches the next piece of a download. It works on its own copy of the
// download's progress, which the download adopts if it succeeds.
type mend struct {
	progress
	origin *call
	broke  error          // what ended the last piece
	spare  int            // copies that silence may start
	watch  *silence.Watch // the download's

	piece *piece // with new bytes; nil with no error if there are none left
	err   error
}

// run submits a plan for the rest, and more for as long as each gets somewhere.
func (m *mend) run(ctx context.Context) {
	renewed := false
	for {
		c, ok := m.newCall()
		if !ok {
			m.fail(fmt.Errorf("%w; %w", m.interruption(), errMeagre))
			return
		}
		a, err := c.run(ctx)
		if a == nil {
			m.fail(err)
			return
		}
		if p := a.piece; p != nil {
			if m.at, m.member = *p.at, a.to.member(); len(p.ahead) > 0 || p.err == io.EOF {
				m.piece = p
				return
			}
			m.broke = p.err // it only compared some of the bytes already delivered
			a.answer.discard()
			continue
		}
		resp := a.answer.resp
		a.answer.discard()
		switch {
		case m.at.EndedBy(resp):
			return
		case !renewed && expired(resp.StatusCode) && m.renew(ctx):
			renewed = true
		case !m.signed && expired(resp.StatusCode) && ranges.Alters(m.req.Header):
			m.signed = true // as a Range is, by the SDKs for S3
		case err == nil: // a redirect, which only http.Client could follow
			m.fail(&StatusError{StatusCode: resp.StatusCode})
			return
		default:
			m.fail(err)
			return
		}
	}
}

// newCall returns the call for the rest, unless too many have brought too little.
func (m *mend) newCall() (*call, bool) {
	r := &resume{at: &m.at, member: m.member, spare: m.spare, failure: m.interruption(), watch: m.watch, first: m.resumes == 0}
	if r.meagre = m.at.Progress()-m.mark < min(max(m.at.Length()/1000, minFairShare), maxFairShare); r.meagre {
		m.meagre++
	}
	if isTimeout(m.broke) {
		r.distrust = time.Now().Add(-raceAfter / 2)
	}
	m.resumes++
	m.mark = m.at.Progress()
	req := withHeader(m.req)
	if m.at.Ask(req.Header); m.signed {
		maps.Copy(req.Header, m.req.Header)
	}
	return m.origin.transport.newCall(plan{req: req, cfg: m.origin.cfg, rest: r}), m.meagre <= maxMeagre
}

func (m *mend) fail(err error) { m.err = &resumeError{m.at.Offset(), err} }

// interruption is the failure that a resume starts from.
func (m *mend) interruption() error { return brokenBy(m.req, m.broke) }

func brokenBy(req *http.Request, err error) error {
	return &failure{req: req, cause: notEOF(err), outcome: policy.Failure, transient: true}
}

// expired reports whether a server might answer so to a signed link that has run out.
func expired(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusGone
}

// renew asks the hop that redirected to the download for a new link, and reports
// whether it got one. The old link's headers go to the new one, so it must be on
// the same origin.
func (m *mend) renew(ctx context.Context) bool {
	hop := redirectedFrom(m.req)
	if hop == nil || methodOf(hop) != http.MethodGet || replay.HasBody(hop) {
		return false
	}
	t := m.origin.transport
	hop = hop.WithContext(m.req.Context())
	a, _ := t.newCall(plan{req: hop, cfg: t.cfg.forRequest(hop, scopeOf(hop.Context()).overrides)}).run(ctx)
	if a == nil {
		return false
	}
	defer a.answer.discard()
	resp := a.answer.resp
	link, err := hop.URL.Parse(resp.Header.Get("Location"))
	if err != nil || !isRedirect(resp) || originOf(link) != originOf(m.req.URL) {
		return false
	}
	m.req = withHeader(m.req)
	m.req.URL = link
	return true
}
