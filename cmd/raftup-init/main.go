// Command raftup-init is pid 1 of a cluster and of each of its sandboxes.
// It also starts the programs of a Kubernetes that is not the built-in one.
package main

import (
	"fmt"
	"os"
	"runtime"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/sandbox"
)

// Locking here keeps main on the main thread, whose namespaces are the process's.
func init() { runtime.LockOSThread() }

func main() {
	run := sandbox.Init
	if len(os.Args) > 2 && os.Args[1] == process.BecomeFlag {
		run = func() error { return process.Become(os.Args[2:]) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "raftup-init:", err)
		os.Exit(1)
	}
}
