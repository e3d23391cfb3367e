// Package servers tests retrykit against other people's software: nginx,
// HAProxy, Redis, Toxiproxy and go-httpbin.
//
// The last two are linked in. HAProxy, Redis, and nginx 1.19.5 or later, have to
// be installed; each test starts its own on loopback, and is skipped without it
// unless CI=true.
package servers
