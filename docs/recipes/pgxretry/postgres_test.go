package pgxretry_test

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
)

// startPostgres runs a server until the test ends, and returns its URL.
func startPostgres(t *testing.T) string {
	const debian = "/usr/lib/postgresql/*/bin"
	initdb, postgres := daemon.Find(t, "initdb", debian), daemon.Find(t, "postgres", debian)
	dir, port := daemon.Dir(t), daemon.Port(t)
	daemon.Command{Path: initdb, Dir: dir, Args: []string{
		"--pgdata=data", "--username=bank", "--auth=trust", "--no-locale", "--no-sync",
	}}.Run(t)
	server := daemon.Command{Path: postgres, Dir: dir, Args: []string{
		"-D", "data", "-h", daemon.Host, "-p", port.String(),
		"--unix_socket_directories=", "--fsync=off", "--deadlock_timeout=10ms",
	}}.Start(t, port)

	url := "postgres://bank@" + port.Addr() + "/postgres?sslmode=disable&pool_max_conns=8"
	pool := connect(t, url, nil)
	server.Await("finish starting", func() bool { return pool.Ping(t.Context()) == nil })
	return url
}

// connect returns a pool whose connections pass through wrap, unless it is nil.
func connect(t *testing.T, url string, wrap func(net.Conn) net.Conn) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(url)
	rig.Must(t, err)
	if dial := config.ConnConfig.DialFunc; wrap != nil {
		config.ConnConfig.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return wrap(conn), nil
		}
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	rig.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// A commitDropper lets COMMIT through, waits for the server's reply, and hangs
// up in place of passing it on.
type commitDropper struct {
	net.Conn
	committing atomic.Bool
}

func (c *commitDropper) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("commit\x00")) {
		c.committing.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *commitDropper) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.committing.Load() {
		_ = c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

// A bank is a table of the accounts 0, 1 and 2, which open with 100 each.
type bank struct {
	*pgxpool.Pool
	url string
}

func openBank(t *testing.T, url string) bank {
	b := bank{connect(t, url, nil), url}
	_, err := b.Exec(t.Context(), `
		drop table if exists accounts;
		create table accounts (id int primary key, balance int not null check (balance >= 0));
		insert into accounts values (0, 100), (1, 100), (2, 100)`)
	rig.Must(t, err)
	return b
}

func (b bank) expect(t *testing.T, want ...int) {
	t.Helper()
	rows, _ := b.Query(t.Context(), "select balance from accounts order by id") // CollectRows has the error
	got, err := pgx.CollectRows(rows, pgx.RowTo[int])
	rig.Must(t, err)
	rig.Equal(t, "balances", want, got)
}
