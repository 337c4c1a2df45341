package component

import (
	"fmt"
	"net/netip"

	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const podResolversFile = nodefs.RunDir + "/resolv.conf"

// PodResolvers is the resolv.conf of a machine's pods, CoreDNS among them. They get the keeper's resolver, as in
// a sandbox, unless the machine has to do without the keeper. They then get the machine's own.
func (n Node) PodResolvers(own []netip.Addr) File {
	if n.Role != spec.ControlPlane && n.Tunnel.Hub.Key != "" {
		own = []netip.Addr{n.Network.Gateway()}
	} else if len(own) == 0 {
		// CoreDNS does not start without one. The machine either answers there, or refuses at once.
		own = []netip.Addr{n.Address}
	}
	file := File{Path: podResolversFile}
	for _, server := range own {
		file.Content = fmt.Appendf(file.Content, "nameserver %s\n", server)
	}
	return file
}

// fitKubeletToMachine keeps the kubelet off the LAN, and its pods from a resolver on the machine's loopback.
func (n Node) fitKubeletToMachine(kubelet Program) Program {
	if n.Kind == nodeconfig.Sandbox {
		return kubelet
	}
	kubelet.Args = append(kubelet.Args, "--address="+n.Address.String(), "--resolv-conf="+podResolversFile)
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
