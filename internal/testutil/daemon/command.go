package daemon

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"
)

// patience bounds every wait for a program. It is only reached by a test that
// is about to fail, so it is long enough for a very busy machine.
const patience = time.Minute

// A Command describes a program to run.
type Command struct {
	Path string   // from [Find]
	Args []string // without the program's name
	Dir  string   // the working folder, usually from [Dir]; empty means the test's own
	Env  []string // KEY=value pairs, added to the test's environment
}

// Run runs the command to its end and returns what it printed on both streams.
// If the command fails, so does the test.
func (c Command) Run(t testing.TB) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := c.prepare(ctx)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// prepare returns a process that is killed, with its children, when ctx ends.
func (c Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.WaitDelay = time.Second // a surviving child may hold the output open
	confine(cmd)
	return cmd
}
