package auth_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log"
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
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

var key = []byte("example key")

func ExampleSigner() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.Unavailable, httpxtest.OK)
	defer server.Close()
	fake := clock.NewAuto()

	signer := auth.Signer{Key: key, Now: fake.Now, Next: http.DefaultTransport}
	client := &http.Client{Transport: httpx.NewTransport(signer,
		httpx.WithRetry(retry.WithClock(fake), retry.WithBackoff(backoff.Constant(100*time.Second))))}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	for _, r := range server.Requests() {
		fmt.Println(r.Header.Get("X-Timestamp"))
	}
	fmt.Println(resp.Status)
	// Output:
	// 946684800
	// 946684900
	// 946685000
	// 200 OK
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
