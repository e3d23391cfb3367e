package servers

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// A direction is the half of a connection that a toxic works on.
type direction string

const (
	upstream   direction = "upstream"   // the request
	downstream direction = "downstream" // the response
)

// A toxic is one of Toxiproxy's faults, in the form that it takes them.
type toxic struct {
	Type       string       `json:"type"`
	Stream     direction    `json:"stream"`
	Attributes toxics.Toxic `json:"attributes"`
}

// resetPeer sends a TCP reset in place of the first bytes.
func resetPeer(d direction) toxic { return toxic{"reset_peer", d, &toxics.ResetToxic{}} }

// blackHole swallows all bytes, and keeps the connection open.
func blackHole(d direction) toxic { return toxic{"timeout", d, &toxics.TimeoutToxic{}} }

// limitData closes the connection after n bytes.
func limitData(d direction, n int64) toxic {
	return toxic{"limit_data", d, &toxics.LimitDataToxic{Bytes: n}}
}

const everyConnection = math.MaxInt64

// poison routes the first connections of pool, which are for the server at
// addr, through a Toxiproxy with one toxic. Later ones go straight there.
func poison(t *testing.T, pool *http.Transport, addr string, tox toxic, connections int64) *http.Transport {
	t.Helper()
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), t.Name(), "127.0.0.1:0", addr)
	spec, err := json.Marshal(tox)
	must(t, err)
	_, err = proxy.Toxics.AddToxicJson(bytes.NewReader(spec))
	must(t, err)
	must(t, proxy.Start())
	t.Cleanup(proxy.Stop)

	var dials atomic.Int64
	pool.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) <= connections {
			addr = proxy.Listen
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return pool
}
