package daemon

import "syscall"

// endWithTest has the kernel interrupt the program if the test binary dies
// without its cleanups, as it does on a timeout or Ctrl-C.
func endWithTest(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }
