// Package containerd links containerd.
package containerd

import (
	"context"
	"fmt"
	"os"

	"raftup.dev/raftup/internal/linux/doze"

	"github.com/containerd/containerd/v2/cmd/containerd/command"
	"github.com/moby/sys/userns"

	// The plugins register themselves.
	_ "github.com/containerd/containerd/v2/cmd/containerd/builtins"
)

// Main runs the program, and returns its exit code.
func Main() int {
	doze.WhenIdle()
	if userns.RunningInUserNS() {
		copyInsteadOfMapping()
	}
	if err := command.App().Run(context.Background(), os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "containerd:", err)
		return 1
	}
	return 0
}
