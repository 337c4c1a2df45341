// Package kubelet links the kubelet.
package kubelet

import (
	"context"
	"flag"

	"k8s.io/kubernetes/cmd/kubelet/app"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/upstream/kubemain"
)

// Main runs the program, and returns its exit code.
func Main() int {
	// The kubelet does not offer this flag of cAdvisor's, whose metrics would otherwise name no container.
	_ = flag.Set("containerd", nodefs.ContainerdSocket)
	return kubemain.Run(app.NewKubeletCommand(context.Background()))
}
