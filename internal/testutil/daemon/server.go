package daemon

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A Server is a running program. Call its methods from the test's goroutine.
type Server struct {
	t      testing.TB
	cmd    *exec.Cmd
	port   TCPPort
	log    string
	kill   context.CancelFunc
	exited chan struct{}
}

// Start runs the command, which must stay in the foreground, and returns once
// port accepts connections. When the test ends the server is interrupted, and
// its output is logged if the test failed.
//
// To restart a server, stop it and call Start again.
func (c Command) Start(t testing.TB, port TCPPort) *Server {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	ctx, kill := context.WithCancel(context.Background())
	t.Cleanup(kill)
	s := &Server{t: t, port: port, cmd: c.prepare(ctx), log: log.Name(), kill: kill, exited: make(chan struct{})}
	s.cmd.Stdout, s.cmd.Stderr = log, log
	if err := s.cmd.Start(); err != nil {
		t.Fatalf("%s: %v", s.cmd, err)
	}
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait() // the outcome is kept in ProcessState
	}()
	t.Cleanup(func() {
		s.Stop(os.Interrupt)
		if t.Failed() {
			t.Logf("output of %s:\n%s", s.cmd, s.Output())
		}
	})
	s.Await("listen on "+port.Addr(), port.answers)
	return s
}

// Await polls until done reports true. The test fails if the server exits
// first or takes over a minute; goal completes the phrase "did not …".
func (s *Server) Await(goal string, done func() bool) {
	s.t.Helper()
	timeout := time.After(patience)
	for !done() {
		select {
		case <-s.exited:
			s.t.Fatalf("%s did not %s: %v", s.cmd.Path, goal, s.cmd.ProcessState)
		case <-timeout:
			s.t.Fatalf("%s did not %s within %v", s.cmd.Path, goal, patience)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Signal sends sig to the server's main process and returns at once.
func (s *Server) Signal(sig os.Signal) {
	s.t.Helper()
	if err := s.cmd.Process.Signal(sig); err != nil {
		s.t.Fatalf("sending %v to %s: %v", sig, s.cmd.Path, err)
	}
}

// Stop sends sig to the server and waits for it to exit. [os.Kill] reaches its
// child processes too, as a crash of the machine would. Stopping a server that
// has exited does nothing.
func (s *Server) Stop(sig os.Signal) {
	s.t.Helper()
	select {
	case <-s.exited:
		return
	default:
	}
	if sig == os.Kill || s.cmd.Process.Signal(sig) != nil {
		s.kill()
	}
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Errorf("%s was still running %v after %v", s.cmd.Path, patience, sig)
		s.kill()
		<-s.exited
	}
	// A child that was killed with it may hold the port for a moment longer.
	for deadline := time.Now().Add(patience); sig == os.Kill && s.port.answers() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// Output returns what the server has printed so far, on both streams.
func (s *Server) Output() string {
	s.t.Helper()
	output, err := os.ReadFile(s.log)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(output)
}
