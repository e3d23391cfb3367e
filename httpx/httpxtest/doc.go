// Package httpxtest makes HTTP go wrong on purpose, to test the code that has
// to cope.
//
// A [Server] plays a script: a list of handlers, one for each request. The
// handlers here answer with a status, lose the reply, or cut or stall its body,
// and any other [net/http.HandlerFunc] can stand among them. [Piped] serves in
// memory, so that inside testing/synctest a test's waits take no real time.
//
// An [Injector] stands between a client and any server, and makes the same
// faults at random, at the rates that you give.
package httpxtest
