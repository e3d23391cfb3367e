package s3retry_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/sdks/s3retry"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

var (
	slowDown = ht.Reply(503, "<Error><Code>SlowDown</Code></Error>")
	recipe   = func(o *s3.Options) { s3retry.Options(rig.Instant())(o) }
)

// connect returns a client of a scripted server. s3.New loads no configuration,
// so it looks for no credentials and asks no metadata service.
func connect(t *testing.T, option func(*s3.Options), script ...http.HandlerFunc) (*s3.Client, *ht.Server) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := ht.Loopback(t, ht.HTTP1, script...)
	return s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &server.URL, UsePathStyle: true,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
		Retryer: awsretry.AddWithMaxBackoffDelay(awsretry.NewStandard(), time.Millisecond),
	}, option), server
}

func download(t *testing.T, client *s3.Client, span *string) ([]byte, error) {
	object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key"), Range: span})
	if err != nil {
		return nil, err
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

func upload(t *testing.T, client *s3.Client, data []byte, ifNoneMatch *string) error {
	_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: bytes.NewReader(data), IfNoneMatch: ifNoneMatch})
	return err
}

func TestRequestsForOneFailingGet(t *testing.T) {
	both := func(o *s3.Options) { o.HTTPClient = httpx.NewClient(rig.Instant()) }
	for requests, option := range map[int]func(*s3.Options){4: recipe, 12: both} {
		client, server := connect(t, option, slowDown)
		_, err := download(t, client, nil)
		if api, ok := errors.AsType[smithy.APIError](err); !ok || api.ErrorCode() != "SlowDown" {
			t.Errorf("got error %v, want the SDK's own for SlowDown", err)
		}
		rig.Equal(t, "requests", requests, server.Count())
	}
}

func TestUploads(t *testing.T) {
	holdsLittle := func(o *s3.Options) { o.HTTPClient, o.Retryer = httpx.NewClient(rig.Instant()), aws.NopRetryer{} }
	for name, tt := range map[string]struct {
		option         func(*s3.Options)
		size, requests int
	}{
		"1 MiB":                    {recipe, 1 << 20, 3},
		"8 MiB, with 100-continue": {recipe, 8 << 20, 3},
		"9 MiB is not resent":      {recipe, 9 << 20, 1},
		"nor is 1 MiB, by default": {holdsLittle, 1 << 20, 1},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := connect(t, tt.option, slowDown, ht.Abort, ht.Reply(200, ""))
			data := tu.Payload(tt.size, 1)
			err := upload(t, client, data, nil)
			rig.Equal(t, "requests and success", []any{tt.requests, tt.requests > 1}, []any{server.Count(), err == nil})
			server.CheckBodies(t, data)
		})
	}
}

func TestAConditionalUploadWhoseReplyIsLost(t *testing.T) {
	client, _ := connect(t, recipe, ht.Abort, ht.Reply(412, "<Error><Code>PreconditionFailed</Code></Error>"))
	rig.ErrorIs(t, upload(t, client, []byte("lock"), new("*")), httpx.ErrOutcomeUnknown)
}

func TestAPostIsNotResent(t *testing.T) {
	client, server := connect(t, recipe, slowDown)
	_, _ = client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: new("bucket"), Key: new("key")})
	rig.Equal(t, "requests", 1, server.Count())
}

// object serves data. Like S3, it refuses a Range that is not the one that was signed.
func object(data []byte, signed string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), ";range;") && r.Header.Get("Range") != signed {
			ht.Reply(403, "<Error><Code>SignatureDoesNotMatch</Code></Error>")(w, r)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func TestACutDownloadIsResumed(t *testing.T) {
	data := tu.Payload(100_000, 1)
	whole := object(data, "bytes=1000-50999")
	for name, tt := range map[string]struct {
		span *string
		want []byte
	}{
		"the whole object": {nil, data},
		"a signed range":   {new("bytes=1000-50999"), data[1000:51000]},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := connect(t, recipe, ht.CutAfter(5000, whole, ht.Abort), whole)
			got, err := download(t, client, tt.span)
			rig.Must(t, err)
			rig.Equal(t, "the right bytes", true, bytes.Equal(got, tt.want))
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := ht.Loopback(t, ht.HTTP1, ht.OK)
	client, _ := connect(t, recipe, ht.Reply(307, "", "Location", elsewhere.URL))
	_, err := download(t, client, nil)
	rig.Equal(t, "failure, and requests elsewhere", []any{true, 0}, []any{err != nil, elsewhere.Count()})
}
