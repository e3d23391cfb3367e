//go:build !unix

package daemon

import "os/exec"

// Without Unix users and process groups, programs run as the test does.

func handOver(string) error { return nil }

func confine(*exec.Cmd) {}
