package main

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// Each prompt makes the provider go wrong in the way that it names.
const (
	busy  = "429, then 529"
	slow  = "a 90 s reply"
	lost  = "a lost reply"
	quiet = "a stream that goes quiet"
)

// A provider is the mock API.
type provider struct {
	second                time.Duration // how long one of its seconds lasts
	requests, generations atomic.Int32
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	prompt := string(body)
	if n := p.requests.Add(1); prompt == busy && n <= 2 {
		w.Header().Set("RateLimit", fmt.Sprintf(`"tokens";r=0;t=%g`, (20*p.second).Seconds()))
		w.WriteHeader([]int{http.StatusTooManyRequests, statusOverloaded}[n-1])
		return
	}
	p.generations.Add(1)
	switch prompt {
	case slow:
		time.Sleep(90 * p.second)
	case lost:
		panic(http.ErrAbortHandler)
	}
	if r.URL.Path == "/complete" {
		fmt.Fprint(w, `{"text": "Hello, world"}`)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, "data: Hello\n\n")
	if _ = http.NewResponseController(w).Flush(); prompt == quiet {
		<-r.Context().Done()
		return
	}
	fmt.Fprint(w, "data: , world\n\n")
}
