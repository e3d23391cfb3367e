package docs_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// The README's example.
func Example() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	ctx, url, address := context.Background(), server.URL, server.Listener.Addr().String()

	client := httpx.NewClient() // in place of &http.Client{}
	resp, err := client.Get(url)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()

	conn, err := retry.Run(ctx, func(ctx context.Context) (net.Conn, error) { // any operation
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}, retry.WithMaxElapsed(30*time.Second))

	fmt.Println(resp.StatusCode, err, conn.Close())
	// Output: 404 <nil> <nil>
}
