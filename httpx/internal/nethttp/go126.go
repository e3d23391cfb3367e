//go:build !go1.27

package nethttp

// ReplaysProtocolErrors says whether http.Transport by itself resends any
// request that an HTTP/2 server resets with PROTOCOL_ERROR, which does not
// promise that it was not processed.
const ReplaysProtocolErrors = true
