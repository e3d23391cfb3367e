// Package bridge is how httpx reaches the parts of retry's loop that users do
// not need.
package bridge

import (
	"errors"

	"github.com/retrykit/retrykit/clock"
)

// An Adapter takes part in one call of the loop.
type Adapter interface {
	// Begin tells the adapter the call's settings. It returns nil, or a
	// failure that stands in for the call's first attempt.
	Begin(Settings) error

	// Path returns the path of the request.
	Path() string

	// Waiting says that a backoff follows the given failure.
	Waiting(failure error)

	// Describe returns the HTTP fields of an event whose error is err.
	Describe(err error) (method, host string, status int)
}

// Settings is what an [Adapter] needs to know of the retry options.
type Settings struct {
	Clock   clock.Clock
	Bounded bool // a time limit ends every attempt
	Limit   int  // of attempts
}

// ErrStalled marks an attempt that the adapter's own timeout ended.
var ErrStalled = errors.New("no progress")

// Option is the representation of retry.Option: a tag and a value. Unlike a
// function that sets a field, it costs no allocation to make or to apply.
type Option struct {
	tag Tag
	num int64
	ref any // its type depends on tag
}

// A Tag says which option an [Option] is.
type Tag uint8

// The options that httpx makes. Package retry numbers its own from FirstFree.
const (
	TagAdapter Tag = iota + 1 // ref is an Adapter
	TagRelease                // ref is a func(T, error), for each result that Hedge drops
	FirstFree
)

// NewOption packs an option.
func NewOption(tag Tag, num int64, ref any) Option { return Option{tag, num, ref} }

// Unpack returns the arguments of [NewOption].
func (o Option) Unpack() (tag Tag, num int64, ref any) { return o.tag, o.num, o.ref }
