//go:build unix

package daemon_test

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil/daemon"
)

// A spy is a test whose verdict is noted instead of counted.
type spy struct {
	testing.TB
	verdict string
}

func (s *spy) Fatalf(format string, args ...any) { s.end("fail: "+format, args) }
func (s *spy) Skipf(format string, args ...any)  { s.end("skip: "+format, args) }

func (s *spy) end(format string, args []any) {
	s.verdict = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// wantVerdict checks that f ends its test with a message that contains want.
func wantVerdict(t *testing.T, want string, f func(testing.TB)) {
	t.Helper()
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		f(s)
	}()
	if <-done; !strings.Contains(s.verdict, want) {
		t.Errorf("got verdict %q, want %q", s.verdict, want)
	}
}

func shell(t *testing.T, script string) daemon.Command {
	return daemon.Command{Path: daemon.Find(t, "sh"), Args: []string{"-c", script}, Dir: daemon.Dir(t)}
}

func TestMissingProgram(t *testing.T) {
	for ci, want := range map[string]string{"": "skip: no-such-program", "true": "fail: no-such-program"} {
		t.Setenv("CI", ci)
		wantVerdict(t, want, func(tb testing.TB) { daemon.Find(tb, "no-such-program") })
	}
}

func TestFindPrefersTheLastMatch(t *testing.T) {
	root := t.TempDir()
	var path string
	for _, version := range []string{"15", "16"} {
		path = filepath.Join(root, version, "versioned-program")
		if err := os.Mkdir(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if got := daemon.Find(t, "versioned-program", filepath.Join(root, "*")); got != path {
		t.Errorf("got %s, want %s", got, path)
	}
}

func TestRunIsUnprivilegedInItsOwnFolder(t *testing.T) {
	c := shell(t, `test "$(id -u)" != 0 && echo "$WORD" > file && cat file`)
	c.Env = []string{"WORD=hello"}
	if got, want := c.Run(t), "hello\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFailuresEndTheTest(t *testing.T) {
	c := shell(t, "echo broken >&2; exit 3")
	wantVerdict(t, "exit status 3\nbroken", func(tb testing.TB) { c.Run(tb) })
	wantVerdict(t, "did not listen", func(tb testing.TB) { c.Start(tb, daemon.Port(tb)) })
}

func TestServerIsSignalledAndStopped(t *testing.T) {
	port := daemon.Port(t)
	l, err := net.Listen("tcp", port.Addr()) // for the shell, which cannot
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()

	// A shell cannot trap a signal that it inherits ignored, as under nohup or in
	// a background job. One that we handle is inherited with its default action.
	_, stop := signal.NotifyContext(t.Context(), syscall.SIGHUP, os.Interrupt)
	defer stop()

	c := shell(t, `trap "echo reloaded" HUP; trap "touch stopped; exit" INT; echo ready; while :; do sleep 0.02; done`)
	t.Run("running", func(t *testing.T) {
		s := c.Start(t, port)
		s.Await("set its traps", func() bool { return s.Output() == "ready\n" })
		s.Signal(syscall.SIGHUP)
		s.Await("reload", func() bool { return s.Output() == "ready\nreloaded\n" })
	})
	if _, err := os.Stat(filepath.Join(c.Dir, "stopped")); err != nil {
		t.Errorf("the end of its test did not interrupt the server: %v", err)
	}
}
