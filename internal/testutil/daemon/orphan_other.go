//go:build unix && !linux

package daemon

import "syscall"

// endWithTest does nothing: the parent-death signal is not portable.
func endWithTest(*syscall.SysProcAttr) {}
