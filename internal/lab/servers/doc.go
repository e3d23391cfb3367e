// Package servers tests httpx against other people's software: nginx,
// Toxiproxy and go-httpbin.
//
// The last two are linked in. nginx 1.19.5 or later has to be installed; each
// test starts its own on loopback, and is skipped without it unless CI=true.
package servers
