package testutil

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retrykit/retrykit/httpx/httpxtest"
)

// T is the part of *testing.T that *rapid.T has too.
type T = httpxtest.T

// Equal reports a difference between got and want.
func Equal[V any](t T, what string, got, want V, opts ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, opts...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Between reports a value outside [lo, hi].
func Between[V ~int | ~int64 | ~float64](t T, what string, got, lo, hi V) {
	t.Helper()
	if got < lo || got > hi {
		t.Errorf("%s = %v, want %v to %v", what, got, lo, hi)
	}
}

// Is reports each target that err does not match. A nil target wants no error.
func Is(t T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got error %v, want one that matches %v", err, target)
		}
	}
}

// IsNot reports each target that err matches.
func IsNot(t T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Errorf("got error %v, want one that does not match %v", err, target)
		}
	}
}

// Panic returns what f panics with, or nil.
func Panic(f func()) (p any) {
	defer func() { p = recover() }()
	f()
	return nil
}

// Heap returns the bytes of live heap.
func Heap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool, such as HTTP/2's of buffers, takes two to empty
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// Main runs the tests, and fails if they leave a goroutine behind, as every
// open connection of net/http has.
func Main(m *testing.M) {
	before := runtime.NumGoroutine()
	code := m.Run()
	if fuzz := flag.Lookup("test.fuzz"); fuzz.Value.String() != "" {
		os.Exit(code) // the fuzzer leaves its signal handler running
	}
	for deadline := time.Now().Add(5 * time.Second); code == 0 && runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			fmt.Fprintln(os.Stderr, "FAIL: goroutines were left behind")
			_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
			code = 1
		}
	}
	os.Exit(code)
}
