package daemon

import (
	"os"
	"testing"
)

// Dir returns an empty folder that belongs to the user who runs the programs,
// and removes it when the test ends. [testing.T.TempDir] would not do: only the
// test's own user may enter it, and its path can be too long for a Unix socket.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "daemon")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	if err := handOver(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}
