// Command raftup runs real, multi-node Kubernetes on one Linux machine. Under
// the name of an upstream program, such as kubelet, it is that program.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/cli"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/upstream"
	"raftup.dev/raftup/internal/upstream/heap"
	_ "raftup.dev/raftup/internal/upstream/leanstart"
)

// The Makefile names each package that this calls, for package leanstart.
func main() {
	heap.Pace()
	if err := process.Claim(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	run, isUpstream := upstream.Program(filepath.Base(os.Args[0]))
	if !isUpstream {
		run = cli.Main
	}
	os.Exit(run())
}
