// Payments charges a card through a server that loses its first reply. With an
// idempotency key the request is sent again, and the card is charged once.
// Without one it is not, and the error says that the outcome is unknown.
//
//	go run ./docs/examples/payments
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/retrykit/retrykit/httpx"
)

type charge struct {
	ID    int `json:"id"`
	Cents int `json:"cents"`
}

func main() {
	fmt.Println("With a key:")
	demonstrate(httpx.NewClient(httpx.WithIdempotencyKeys(), httpx.WithClassifier(httpx.ShouldRetryHeader)))
	fmt.Println("Without one:")
	demonstrate(httpx.NewClient())
}

func demonstrate(client *http.Client) {
	b := &bank{byKey: map[string]charge{}}
	server := httptest.NewServer(b)
	switch paid, err := pay(client, server.URL, 1999); {
	case errors.Is(err, httpx.ErrOutcomeUnknown):
		fmt.Println("  the outcome is unknown: ask the bank before charging again")
	case err != nil:
		fmt.Println("  not charged:", err)
	default:
		fmt.Printf("  charge %d, for %d cents\n", paid.ID, paid.Cents)
	}
	server.Close()
	fmt.Printf("  at the bank: %d request(s), %d charge(s)\n", b.requests, b.charges)
}

func pay(client *http.Client, url string, cents int) (charge, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"cents": %d}`, cents)))
	if err != nil {
		return charge{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	return httpx.JSON[charge](client, req)
}

// A bank answers a key that it has seen with the charge that it made then.
type bank struct {
	mu                sync.Mutex
	byKey             map[string]charge
	requests, charges int
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	c, seen := b.byKey[key]
	if !seen || key == "" {
		if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		b.charges++
		c.ID = b.charges
		b.byKey[key] = c
	}
	if b.requests++; b.requests == 1 {
		panic(http.ErrAbortHandler) // the card is charged, and the reply is lost
	}
	_ = json.NewEncoder(w).Encode(c)
}
