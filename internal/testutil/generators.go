package testutil

import (
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"
)

// Duration generates any duration, negative ones and the extremes included.
func Duration() *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.Int64(), func(n int64) time.Duration { return time.Duration(n) })
}

// Millis generates a whole number of milliseconds from lo to hi.
func Millis(lo, hi int) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.IntRange(lo, hi), func(n int) time.Duration { return time.Duration(n) * time.Millisecond })
}

// Optional generates the zero value or one from g.
func Optional[V any](g *rapid.Generator[V]) *rapid.Generator[V] {
	var zero V
	return rapid.OneOf(rapid.Just(zero), g)
}

// Payload returns n bytes with no pattern, the same for each seed.
func Payload(n int, seed byte) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}
