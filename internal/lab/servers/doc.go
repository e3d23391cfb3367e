// Package servers tests httpx against other people's software: nginx,
// HAProxy, Toxiproxy and go-httpbin.
//
// The last two are linked in. HAProxy, and nginx 1.19.5 or later, have to be
// installed; each test starts its own on loopback, and is skipped without it
// unless CI=true.
package servers
