// Package s3retry puts the S3 client of aws-sdk-go-v2 on a retrying transport.
package s3retry

import (
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/retrykit/retrykit/httpx"
)

// Options returns an option for s3.New or s3.NewFromConfig that leaves retries
// to httpx. An upload of up to 8 MiB is held in memory so that it can be resent:
// the SDK gives its requests no GetBody.
func Options(opts ...httpx.Option) func(*s3.Options) {
	client := httpx.NewClient(append([]httpx.Option{httpx.WithMaxHeldBody(8 << 20)}, opts...)...)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return func(o *s3.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = client, aws.NopRetryer{}, 0
	}
}
