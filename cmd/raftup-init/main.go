// Command raftup-init is pid 1 of a cluster and of each of its sandboxes.
package main

import (
	"fmt"
	"os"
	"runtime"

	"raftup.dev/raftup/internal/linux/sandbox"
)

// Locking here keeps main on the main thread, whose namespaces are the process's.
func init() { runtime.LockOSThread() }

func main() {
	if err := sandbox.Init(); err != nil {
		fmt.Fprintln(os.Stderr, "raftup-init:", err)
		os.Exit(1)
	}
}
