// Package openairetry puts openai-go on a retrying transport.
package openairetry

import (
	"time"

	"github.com/openai/openai-go/v3/option"

	"github.com/retrykit/retrykit/httpx"
)

// Options returns options for openai.NewClient that leave retries to httpx. A
// generation is resent after a 429, and never after a lost reply. A stream fails
// if it goes quiet for a minute.
func Options(opts ...httpx.Option) []option.RequestOption {
	client := httpx.NewClient(append([]httpx.Option{
		httpx.WithResendOn(429),
		httpx.WithIdleTimeout(time.Minute),
	}, opts...)...)
	return []option.RequestOption{option.WithHTTPClient(client), option.WithMaxRetries(0)}
}
