package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// A Signer is an inner transport for httpx.NewTransport that signs each
// attempt as it is sent. X-Timestamp is the time in Unix seconds. X-Signature
// is the HMAC-SHA256, in hex, of that timestamp, the method, the host, the path
// with its query, and the body, joined by newlines. Every field must be set.
type Signer struct {
	Key  []byte            // of the HMAC
	Now  func() time.Time  // such as time.Now
	Next http.RoundTripper // sends the signed request
}

// RoundTrip implements [http.RoundTripper]. It holds the body in memory.
func (s Signer) RoundTrip(req *http.Request) (*http.Response, error) {
	signed := req.Clone(req.Context())
	var body []byte
	if req.Body != nil && req.Body != http.NoBody {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
		signed.Body = io.NopCloser(bytes.NewReader(body))
	}
	stamp := strconv.FormatInt(s.Now().Unix(), 10)
	mac := hmac.New(sha256.New, s.Key)
	fmt.Fprintf(mac, "%s\n%s\n%s\n%s\n", stamp, req.Method, req.URL.Host, req.URL.RequestURI())
	mac.Write(body)
	signed.Header.Set("X-Timestamp", stamp)
	signed.Header.Set("X-Signature", hex.EncodeToString(mac.Sum(nil)))
	return s.Next.RoundTrip(signed)
}
