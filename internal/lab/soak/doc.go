// Package soak holds one long test: 200 goroutines make mixed calls through
// httpx to loopback servers that fail at random, and a ledger at the server is
// then compared with what the callers were told.
//
// A short form runs by default. For all 200,000 calls, and the figures:
//
//	go test ./soak -v -full
//
// -seed picks other calls and faults. A seed fixes each call, and the fault
// that meets its first, second and later deliveries; it cannot fix how calls
// interleave, or which of them share a connection when it breaks.
package soak
