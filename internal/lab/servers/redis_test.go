package servers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// redisCommand sends one inline command, whose reply must be a single line.
func redisCommand(ctx context.Context, port daemon.TCPPort, command string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", port.Addr())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%s\r\n", command); err != nil {
		return "", err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if reply = strings.TrimSpace(reply); strings.HasPrefix(reply, "-") {
		return "", errors.New(reply)
	}
	return reply, err
}

func TestAcrossFailsOverBetweenRedisServers(t *testing.T) {
	start := func(port daemon.TCPPort) *daemon.Server {
		return daemon.Command{
			Path: daemon.Find(t, "redis-server"),
			Args: []string{"--bind", daemon.Host, "--port", port.String(), "--save", ""},
			Dir:  daemon.Dir(t),
		}.Start(t, port)
	}
	primary := daemon.Port(t)
	server := start(primary)
	standby := daemon.Port(t)
	start(standby)

	pool := policy.NewPool([]daemon.TCPPort{primary, standby}, policy.InOrder())
	write := func() (at daemon.TCPPort) {
		reply, err := retry.Across(t.Context(), pool, func(ctx context.Context, port daemon.TCPPort) (string, error) {
			at = port
			return redisCommand(ctx, port, "SET greeting hello")
		}, retry.WithObserver(func(_ context.Context, e retry.Event) { check(t, "backoff", 0, e.Delay) }))
		must(t, err)
		check(t, "reply", "+OK", reply)
		return at
	}
	check(t, "at first", primary, write())

	server.Stop(os.Kill)
	for range 20 {
		check(t, "while the primary is down", standby, write())
	}
	start(primary)
	await(t, "writes to return to the primary", func() bool { return write() == primary })

	// A server that is up, and refuses to write.
	_, err := redisCommand(t.Context(), primary, "CONFIG SET min-replicas-to-write 1")
	must(t, err)
	check(t, "while the primary refuses writes", standby, write())
}
