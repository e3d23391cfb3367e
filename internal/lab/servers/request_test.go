package servers

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"testing"
)

// A kind is a way to make a request.
type kind struct {
	method  string
	keyed   bool
	oneShot bool // its body has no GetBody, and no length
}

var (
	get         = kind{method: http.MethodGet}
	put         = kind{method: http.MethodPut}
	oneShotPut  = kind{method: http.MethodPut, oneShot: true}
	keyedPost   = kind{method: http.MethodPost, keyed: true}
	post        = kind{method: http.MethodPost}
	oneShotPost = kind{method: http.MethodPost, oneShot: true}
)

func (k kind) String() string {
	name := k.method
	if k.keyed {
		name = "keyed " + name
	}
	if k.oneShot {
		name = "one-shot " + name
	}
	return name
}

// safe reports whether the request may be sent twice.
func (k kind) safe() bool { return k.method != http.MethodPost || k.keyed }

// request returns a request of this kind, which sends payload unless it is a GET.
func (k kind) request(t *testing.T, url string, payload []byte) *http.Request {
	var body io.Reader
	switch {
	case k.oneShot:
		body = io.MultiReader(bytes.NewReader(payload))
	case k != get:
		body = bytes.NewReader(payload)
	}
	req, err := http.NewRequestWithContext(t.Context(), k.method, url, body)
	if err != nil {
		panic(err) // not t.Fatal: this runs on other goroutines too
	}
	req.Header.Set("Content-Type", "text/plain")
	if k.keyed {
		req.Header.Set("Idempotency-Key", rand.Text())
	}
	return req
}
