//go:build unix

package daemon

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody is the user and group that programs run as when the test is root.
const nobody = 65534

// handOver gives dir to the user who runs the programs.
func handOver(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(dir, nobody, nobody)
}

// confine drops root, and puts cmd in a process group of its own so that
// killing it leaves no workers behind.
func confine(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	endWithTest(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
