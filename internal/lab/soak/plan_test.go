package soak

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
)

// A kind is a method, and what else bears on resending it.
type kind string

const (
	get            kind = "GET"
	put            kind = "PUT"
	conditionalPut kind = "PUT with If-Match"
	deletion       kind = "DELETE"
	keyedPost      kind = "POST with the caller's key"
	autoKeyPost    kind = "POST with a generated key"
	unkeyedPost    kind = "POST without a key"
	bodilessPost   kind = "POST without a key or a body"
)

func (k kind) method() string {
	method, _, _ := strings.Cut(string(k), " ")
	return method
}

// unrepeatable reports whether the request must never be resent once it has arrived.
func (k kind) unrepeatable() bool { return k == unkeyedPost || k == bodilessPost }

// A validator is what identifies the version of the reply to a GET.
type validator string

const (
	noValidator validator = ""
	strongTag   validator = "strong ETag"
	weakTag     validator = "weak ETag"
	oldDate     validator = "the same old Last-Modified on every version"
)

// A source is how a request's body is handed to the client.
type source string

const (
	inMemory     source = "bytes"
	reopenable   source = "GetBody"
	oneShot      source = "one-shot"
	oneShotSized source = "one-shot with a length"
)

// A manner is how the caller behaves.
type manner string

const (
	patient       manner = "patient"
	hurried       manner = "hurried"        // has a deadline that may pass at any stage
	clientTimeout manner = "Client.Timeout" // the same, by that field
	uncurious     manner = "uncurious"      // closes the reply unread
)

// A call is what the client and the server both know of one request.
type call struct {
	id        int
	protocol  protocol
	timing    timing
	kind      kind
	source    source
	manner    manner
	upload    []byte
	replySize int
	validator validator
	gzip      bool // the reply is compressed, if the client accepts that
	json      bool // it is made with httpx.JSON
	enclosed  bool // it is made inside a retry loop of the caller's
}

// heldBytes is how much of a one-shot body httpx keeps by default.
const heldBytes = 64 << 10

// resendable reports whether the call may be retried whatever went wrong.
func (c call) resendable() bool {
	outgrown := (c.source == oneShot || c.source == oneShotSized) && len(c.upload) > heldBytes
	return !c.kind.unrepeatable() && !outgrown
}

// A plan derives every call, body and fault from one seed, so that neither side
// has to store them or trust the other's copy.
type plan struct {
	seed  uint64
	noise []byte // every body is a slice of this
}

// A topic keeps the plan's random streams apart.
type topic uint64

const (
	aboutCall topic = iota
	aboutReply
	aboutFault
	aboutDial
)

func newPlan(seed uint64) plan {
	p := plan{seed: seed, noise: make([]byte, 1<<20)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(p.noise) // never fails
	return p
}

// dice returns the random stream for the nth draw on a topic for one call.
func (p plan) dice(about topic, id, n int) *rand.Rand {
	return rand.New(rand.NewPCG(p.seed<<8|uint64(about), uint64(id)<<16|uint64(n)))
}

func (p plan) call(id int) call {
	r := p.dice(aboutCall, id, 0)
	c := call{
		id:        id,
		protocol:  pick(r, protocols...),
		timing:    pick(r, timings...),
		kind:      pick(r, get, get, get, get, put, conditionalPut, deletion, keyedPost, autoKeyPost, unkeyedPost, bodilessPost),
		manner:    patient,
		replySize: max(size(r), 2), // so that there is a middle to cut at
		json:      r.IntN(4) == 0,
		enclosed:  r.IntN(4) == 0,
	}
	if r.IntN(10) == 0 {
		c.manner = pick(r, hurried, clientTimeout, clientTimeout, uncurious)
	}
	switch c.kind {
	case get:
		c.validator = pick(r, strongTag, strongTag, weakTag, oldDate, noValidator)
		c.gzip = r.IntN(4) == 0
	case deletion, bodilessPost:
	default:
		c.source = pick(r, inMemory, reopenable, oneShot, oneShotSized)
		c.upload = p.slice(r, size(r))
	}
	return c
}

// reply returns one version of the body that answers c.
func (p plan) reply(c call, version int) []byte {
	body := p.slice(p.dice(aboutReply, c.id, version), c.replySize)
	if c.json {
		return append(hex.AppendEncode([]byte{'"'}, body[:len(body)/2]), '"')
	}
	return body
}

func (p plan) slice(r *rand.Rand, n int) []byte { return p.noise[r.IntN(len(p.noise)-n):][:n] }

// size favours small bodies, and the edge of what httpx holds.
func size(r *rand.Rand) int {
	switch n := r.IntN(100); {
	case n < 3:
		return 0
	case n < 6:
		return heldBytes - 1 + r.IntN(3)
	case n < 12:
		return r.IntN(400 << 10)
	}
	return r.IntN(6 << 10)
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }
