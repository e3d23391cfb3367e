package grpcretry_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

// A server on a real socket is killed with calls in flight, and comes back half
// a second later. The clients have default settings.
func TestRestart(t *testing.T) {
	listen := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		return listener
	}
	const each = 10
	var arrived, group sync.WaitGroup
	hang := func(ctx context.Context, send func(string)) error { arrived.Done(); return sleep(time.Hour)(ctx, send) }
	listener := listen("127.0.0.1:0")
	address := listener.Addr().String()
	old, fresh := &service{steps: []step{hang}}, &service{steps: []step{say("ok")}}
	server := old.start(t, listener)
	reader, writer := connect(t, address, grpcretry.New(idempotent)), connect(t, address, grpcretry.New())

	launch := func(name string, c client, want error) {
		for n := range each {
			for kind, call := range shapes {
				group.Go(func() {
					_, err := call(c, metadata.AppendToOutgoingContext(t.Context(), "id", name+kind+strconv.Itoa(n)))
					if !errors.Is(err, want) {
						t.Errorf("%s, %s: got error %v, want %v", name, kind, err, want)
					}
				})
			}
		}
	}
	arrived.Add(2 * each * len(shapes))
	launch("read in flight", reader, nil)
	launch("write in flight", writer, retry.ErrUnsafe)
	arrived.Wait()
	server.Stop()
	writer.conn.WaitForStateChange(t.Context(), connectivity.Ready)
	launch("write while down", writer, nil)
	time.Sleep(500 * ms)
	fresh.start(t, listen(address))
	group.Wait()

	ids := map[string]bool{}
	for _, id := range fresh.headers("id") {
		ids[id[0]] = true
	}
	testutil.Equal(t, "calls to the new server, and distinct ones", []int{fresh.calls(), len(ids)}, []int{4 * each, 4 * each})
}
