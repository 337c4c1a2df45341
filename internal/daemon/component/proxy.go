package component

import (
	"slices"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Proxy is kube-proxy, for a node on the given machine. It gets no
// configuration file, because with one it would ignore the user's arguments.
func (n Node) Proxy(host machine.Facts) (Program, error) {
	kubeconfig, err := n.kubeconfig(identity.ForProxy)
	args := slices.Concat([]string{
		"--kubeconfig=" + kubeconfig.Path,
		"--hostname-override=" + n.Name,
		"--bind-address=" + n.Address.String(),
		"--cluster-cidr=" + n.Network.Pods.String(),
		"--proxy-mode=nftables",
		// This holds for nftables too. Its default would delay a new endpoint by up to a second.
		"--iptables-min-sync-period=100ms",
		// The size of the connection table is machine-wide, and 0 leaves it alone.
		"--conntrack-max-per-core=0",
	}, oomScore(host), n.featureGates(), n.machineProxyArgs())
	// A machine's other programs share the time-outs, and in a user namespace they cannot be set.
	if n.Kind == nodeconfig.Machine || host.InUserNamespace {
		args = append(args, "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	}
	return Program{Name: nodefs.Proxy, Args: override(args, n.Kubernetes.ProxyArgs), Files: []File{kubeconfig}}, err
}
