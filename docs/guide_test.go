package docs_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func Example_commandLine() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.Reply(200, `{"version": "1.4.2"}`))
	defer server.Close()
	flags, args, url := flag.NewFlagSet("tool", flag.ExitOnError), []string{"-retry", "attempts=6,base=1ms"}, server.URL
	type Release struct{ Version string }

	var config retry.Config
	flags.Var(&config, "retry", "retry settings, such as attempts=6,base=1s")
	_ = flags.Parse(args)
	client := httpx.NewClient(httpx.WithRetry(config.Option(), retry.WithLogger(slog.Default())))

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, "GET", url, nil)
	release, err := httpx.JSON[Release](client, req)

	fmt.Println(release.Version, err)
	// Output: 1.4.2 <nil>
}

// The inventory is down. The shop retries it, so the shop's own client does not.
func Example_service() {
	inventory := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable)
	defer inventory.Close()

	client := httpx.NewClient() // one for the whole process
	stock := func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		req, _ := http.NewRequestWithContext(ctx, "GET", inventory.URL, nil)
		count, err := httpx.JSON[int](client, req)
		if err != nil {
			http.Error(w, "the inventory is unavailable", http.StatusBadGateway)
			return
		}
		fmt.Fprintln(w, count)
	}
	handler := httpx.NewHandler(http.HandlerFunc(stock))

	shop := httptest.NewServer(handler)
	defer shop.Close()
	resp, err := httpx.NewClient().Get(shop.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "on attempt", httpx.Attempt(resp.Request))
	// Output: 502 Bad Gateway on attempt 1
}

// The first reply is lost, and the key lets the request be sent again.
func Example_payment() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Abort, httpxtest.Reply(200, `{"id": "ch_1"}`))
	defer server.Close()
	ctx, url, orderID := context.Background(), server.URL, "1042"
	type Charge struct{ ID string }

	client := httpx.NewClient(httpx.WithClassifier(httpx.ShouldRetryHeader))
	req, _ := http.NewRequestWithContext(ctx, "POST", url, strings.NewReader("amount=1200"))
	req.Header.Set("Idempotency-Key", "charge-for-order-"+orderID)
	charge, err := httpx.JSON[Charge](client, req)
	switch {
	case err == nil:
		fmt.Println("charged:", charge.ID)
	case errors.Is(err, httpx.ErrOutcomeUnknown):
		fmt.Println("perhaps charged: ask again later, with the same key")
	default:
		fmt.Println("look at the error:", err)
	}
	// Output: charged: ch_1
}

func Example_languageModel() {
	server := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Reply(429, "slow down"), httpxtest.Reply(200, "data: Hello\n"))
	defer server.Close()
	ctx, url := context.Background(), server.URL

	client := httpx.NewClient(
		httpx.WithResendOn(http.StatusTooManyRequests), // no generation has begun
		httpx.WithClassifier(httpx.RateLimitHeaders),
		httpx.WithIdleTimeout(time.Minute),
	)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, "POST", url, strings.NewReader(`{"prompt": "Say hello"}`))
	resp, err := httpx.Do(client, req)

	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(os.Stdout, resp.Body); err != nil {
		log.Panic(err)
	}
	// Output: data: Hello
}

// The download is cut, and by then the file has been replaced.
func Example_largeDownload() {
	version := func(etag, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", etag)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
		}
	}
	server := httpxtest.NewServer(httpxtest.HTTP1,
		httpxtest.CutAfter(7, version(`"v1"`, "the old file"), httpxtest.Abort), version(`"v2"`, "the new file"))
	defer server.Close()
	dir, err := os.MkdirTemp("", "download")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	ctx, client, url, name := context.Background(), httpx.NewClient(), server.URL, dir+"/file"

	err = retry.Do(ctx, func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, "GET", url, nil)
		req.Header.Set("Accept-Encoding", "identity")
		resp, err := httpx.Do(client, req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		file, err := os.Create(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, resp.Body)
		return errors.Join(err, file.Close())
	}, retry.WithRetryIf(func(err error) bool { return errors.Is(err, httpx.ErrChanged) }))

	text, _ := os.ReadFile(name)
	fmt.Println(string(text), err)
	// Output: the new file <nil>
}

// The database is down for the first hour, and one job is malformed.
func Example_worker() {
	fake := clock.NewAuto() // skips the waits
	ctx, back := context.Background(), fake.Now().Add(time.Hour)
	jobs := []string{"first", "", "third"}
	store := func(_ context.Context, job string) error {
		if job == "" {
			return retry.Permanent(errors.New("the job is empty"))
		}
		if fake.Now().Before(back) {
			return errors.New("connection refused")
		}
		fmt.Println("stored:", job)
		return nil
	}

	patient := retry.Options(
		retry.Forever(),
		retry.WithAttemptTimeout(30*time.Second),
		retry.WithPolicy(policy.NewBreaker(policy.WithOpenWait(clock.Never))),
	)
	patient = retry.Options(patient, retry.WithClock(fake))

	for _, job := range jobs {
		if err := retry.Do(ctx, func(ctx context.Context) error { return store(ctx, job) }, patient); err != nil {
			fmt.Println("not stored:", err)
		}
	}
	// Output:
	// stored: first
	// not stored: the job is empty
	// stored: third
}
