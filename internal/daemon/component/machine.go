package component

import (
	"fmt"
	"net/netip"

	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// fitKubeletToMachine keeps the kubelet off the LAN, and gives pods the resolver
// that they have in a sandbox. The machine's own is often on its loopback.
func (n Node) fitKubeletToMachine(kubelet Program) Program {
	if n.Kind == nodeconfig.Sandbox {
		return kubelet
	}
	resolver := File{nodefs.RunDir + "/resolv.conf", fmt.Appendf(nil, "nameserver %s\n", n.Network.Gateway())}
	kubelet.Files = append(kubelet.Files, resolver)
	kubelet.Args = append(kubelet.Args, "--address="+n.Address.String(), "--resolv-conf="+resolver.Path)
	if n.Software.Before(37) {
		// cAdvisor would ask the machine's own containerd. The built-in kubelet is told in another way.
		kubelet.Args = append(kubelet.Args, "--containerd="+nodefs.ContainerdSocket)
	}
	return kubelet
}

// machineProxyArgs serve NodePorts and nothing else on the LAN.
func (n Node) machineProxyArgs() []string {
	if n.Kind == nodeconfig.Sandbox {
		return nil
	}
	return []string{
		"--nodeport-addresses=0.0.0.0/0", "--healthz-bind-address=" + netip.AddrPortFrom(n.Address, nodefs.ProxyHealthPort).String(),
	}
}
