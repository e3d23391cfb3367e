package replicas

import (
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// never is longer than any run.
const never = 1000 * time.Hour

// A Server decides the fate of a request as it arrives. It keeps working on a
// request whose caller has left.
type Server func(now time.Duration, r *rand.Rand) (status int, took time.Duration)

// Work draws the time that one request needs.
type Work func(*rand.Rand) time.Duration

// Exactly is work that always takes d.
func Exactly(d time.Duration) Work { return func(*rand.Rand) time.Duration { return d } }

// Around is log-normal work with the given median and σ = 0.5.
func Around(median time.Duration) Work {
	return func(r *rand.Rand) time.Duration {
		return time.Duration(float64(median) * math.Exp(0.5*r.NormFloat64()))
	}
}

// Mixed is rare work for the given share of requests, and usual work otherwise.
func Mixed(usual Work, share float64, rare Work) Work {
	return func(r *rand.Rand) time.Duration {
		if r.Float64() < share {
			return rare(r)
		}
		return usual(r)
	}
}

// Mean estimates the mean of the work.
func (w Work) Mean() time.Duration {
	const n = 100_000
	r, sum := rand.New(rand.NewPCG(0, 0)), time.Duration(0)
	for range n {
		sum += w(r)
	}
	return sum / n
}

// Boundless answers with status, as fast under any load.
func Boundless(status int, work Work) Server {
	return func(_ time.Duration, r *rand.Rand) (int, time.Duration) { return status, work(r) }
}

// Flaky is s, but for a share of requests that get a 503 at once.
func Flaky(s Server, share float64) Server {
	return func(now time.Duration, r *rand.Rand) (int, time.Duration) {
		if r.Float64() < share {
			return http.StatusServiceUnavailable, ms
		}
		return s(now, r)
	}
}

// During is fault between two times, and usual otherwise.
func During(usual Server, from, to time.Duration, fault Server) Server {
	return func(now time.Duration, r *rand.Rand) (int, time.Duration) {
		if now >= from && now < to {
			return fault(now, r)
		}
		return usual(now, r)
	}
}

// ends holds, in order, when each request in flight will end.
type ends []time.Duration

func (e *ends) inFlight(now time.Duration) int {
	over, _ := slices.BinarySearch(*e, now+1)
	*e = (*e)[over:]
	return len(*e)
}

func (e *ends) add(end time.Duration) {
	i, _ := slices.BinarySearch(*e, end)
	*e = slices.Insert(*e, i, end)
}

// Loaded answers with status after base × (1 + in flight/capacity), or after
// 5 × base above capacity. Above failsAbove in flight, the status is 500.
func Loaded(status int, base time.Duration, capacity, failsAbove int) Server {
	var busy ends
	return func(now time.Duration, _ *rand.Rand) (int, time.Duration) {
		n := busy.inFlight(now) + 1
		took := base + base*time.Duration(n-1)/time.Duration(capacity)
		if n > capacity {
			took = 5 * base
		}
		if busy.add(now + took); n > failsAbove {
			return http.StatusInternalServerError, took
		}
		return status, took
	}
}

// Shedding answers at once with status while it has slots requests in flight.
func Shedding(status, slots int, work Work) Server {
	var busy ends
	return func(now time.Duration, r *rand.Rand) (int, time.Duration) {
		if busy.inFlight(now) >= slots {
			return status, ms
		}
		took := work(r)
		busy.add(now + took)
		return http.StatusOK, took
	}
}

// Workers queues requests for n workers. One that is not done within timeout
// gets a 504, and is still worked on.
func Workers(n int, work Work, timeout time.Duration) Server {
	free := make(ends, n)
	return func(now time.Duration, r *rand.Rand) (int, time.Duration) {
		end := max(free[0], now) + work(r)
		free = free[1:]
		if free.add(end); end-now > timeout {
			return http.StatusGatewayTimeout, timeout
		}
		return http.StatusOK, end - now
	}
}
