package agent

import (
	"bytes"
	"context"
	"os"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/resolver"
)

// keepResolvers follows the machine's, which DHCP may set after the agent has started. The kubelet reads the file for each new pod.
func (a *agent) keepResolvers(context.Context) error {
	wanted := a.node.PodResolvers(resolver.ForPods(resolver.MachineFiles...))
	if present, _ := os.ReadFile(wanted.Path); bytes.Equal(present, wanted.Content) {
		return nil
	}
	return disk.WriteFile(wanted.Path, wanted.Content, 0o644)
}
