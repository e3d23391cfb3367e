package auth_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/auth"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

var key = []byte("example key")

func ExampleSigner() {
	server := rig.NewServer(503, 503, 200)
	defer server.Close()
	fake := clock.NewAuto()

	signer := auth.Signer{Key: key, Now: fake.Now, Next: http.DefaultTransport}
	client := &http.Client{Transport: httpx.NewTransport(signer,
		httpx.WithRetry(retry.WithClock(fake), retry.WithBackoff(backoff.Constant(100*time.Second))))}

	fmt.Println(rig.Send(client, "PUT", server.URL, "stock=3"))
	fmt.Println(server.Headers("X-Timestamp"))
	// Output:
	// 200 <nil>
	// [946684800 946684900 946685000]
}

func TestEachSignatureCoversWhatArrived(t *testing.T) {
	for _, body := range []string{"", "stock=3"} {
		server, fake := rig.Serve(t, 503, 200), clock.NewAuto()
		client := &http.Client{Transport: httpx.NewTransport(
			auth.Signer{Key: key, Now: fake.Now, Next: http.DefaultTransport},
			httpx.WithRetry(retry.WithClock(fake), retry.WithBackoff(backoff.Constant(time.Hour))))}

		rig.Expect(t, 200, client, "PUT", server.URL+"/items/7?v=2", body)

		var want []string
		for _, r := range server.Requests() {
			rig.Equal(t, "body", body, string(r.Body))
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(strings.Join([]string{r.Header.Get("X-Timestamp"), r.Method, server.Host(), r.URI, string(r.Body)}, "\n")))
			want = append(want, fmt.Sprintf("%x", mac.Sum(nil)))
		}
		rig.Equal(t, "signatures", want, server.Headers("X-Signature"))
	}
}

func TestUnreadableBodyIsNotSent(t *testing.T) {
	server := rig.Serve(t, 200)
	req, err := http.NewRequest("PUT", server.URL, iotest.ErrReader(iotest.ErrTimeout))
	rig.Must(t, err)

	_, err = auth.Signer{Key: key, Now: time.Now, Next: http.DefaultTransport}.RoundTrip(req)

	rig.ErrorIs(t, err, iotest.ErrTimeout)
	rig.Equal(t, "requests", 0, server.Count())
}
