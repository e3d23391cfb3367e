package httpx

import (
	"net/http"
	"slices"
	"sync"

	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// maxCookies bounds what a call that retries for ever keeps.
const maxCookies = 64

// cookies is the latest Set-Cookie fields of the failed responses that a call has dropped.
type cookies struct {
	mu     sync.Mutex
	fields []string
}

func (c *cookies) add(h http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fields = append(c.fields, h["Set-Cookie"]...)
	c.fields = c.fields[max(len(c.fields)-maxCookies, 0):]
}

// passOn puts them ahead of the final response's own, once the loop is over.
func (c *cookies) passOn(resp *http.Response) {
	if len(c.fields) > 0 {
		resp.Header = wire.CopyHeader(resp.Header)
		resp.Header["Set-Cookie"] = slices.Concat(c.fields, resp.Header["Set-Cookie"])
	}
}
