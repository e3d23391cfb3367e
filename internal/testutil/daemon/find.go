// Package daemon lets a test run programs installed on the machine, such as
// nginx or PostgreSQL, on loopback and in a folder of its own.
//
//	port := daemon.Port(t)
//	server := daemon.Command{
//		Path: daemon.Find(t, "redis-server"),
//		Args: []string{"--bind", daemon.Host, "--port", port.String()},
//		Dir:  daemon.Dir(t),
//	}.Start(t, port)
//
// When the test runs as root, programs run as an unprivileged user: some
// servers refuse root, and none needs it. Files that they must read have to be
// readable by everyone.
package daemon

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Find returns the path of a program. It looks on PATH, in /usr/sbin, and then
// in the folders that match globs, such as "/usr/lib/postgresql/*/bin", last
// name first.
//
// A missing program skips the test. When the environment has CI=true it fails
// the test instead, so that a broken install cannot pass for a green run.
func Find(t testing.TB, program string, globs ...string) string {
	t.Helper()
	candidates := []string{program, filepath.Join("/usr/sbin", program)}
	for _, glob := range globs {
		matches, err := filepath.Glob(filepath.Join(glob, program))
		if err != nil {
			t.Fatalf("looking for %s in %s: %v", program, glob, err)
		}
		slices.Reverse(matches)
		candidates = append(candidates, matches...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed, and CI must run this test", program)
	}
	t.Skipf("%s is not installed; install it to run this test", program)
	return ""
}
