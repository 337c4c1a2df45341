package configure

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// warnOfLeftovers names what the file asks for and configure does not do. Ports and mounts that the cluster has beyond the file's are no news.
func (p *Plan) warnOfLeftovers(from *spec.Cluster, file config.Request) {
	has := p.before
	if len(from.WithRole(spec.ControlPlane)) > max(1, len(has.WithRole(spec.ControlPlane))) {
		p.warnf("the file has more control planes than the cluster has among its sandboxes: only `raftup create` makes those")
	} else if missing := without(spec.Names(from.Nodes), spec.Names(has.Nodes)); len(missing) > 0 {
		p.warnf("the cluster lacks the file's %s: `raftup node add` adds workers", strings.Join(missing, ", "))
	}
	if extra := without(spec.Names(has.Nodes), spec.Names(from.Nodes)); len(extra) > 0 && file.WorkersGiven {
		p.warnf("the file lacks the cluster's %s: `raftup node remove` removes workers", strings.Join(extra, ", "))
	}
	for _, mount := range without(from.NodeDefaults.Mounts, has.NodeDefaults.Mounts) {
		p.warnf("the file's mount at %s is not made: `raftup mount add %s` does that", mount.NodePath, mountFlag(mount))
	}
	for _, node := range from.Nodes {
		if own, err := has.Member(node.Name); err == nil {
			for _, mount := range without(node.Mounts, own.Mounts) {
				p.warnf("the file's mount at %s is not made: `raftup mount add --node %s %s` does that", mount.NodePath, node.Name, mountFlag(mount))
			}
		}
	}
	for _, port := range from.Ports {
		if !slices.ContainsFunc(has.Ports, func(own spec.Port) bool {
			if slices.Contains(file.FreePorts, port.HostPort) {
				own.HostPort = port.HostPort
			}
			return own == port
		}) {
			p.warnf("the file's port %d is not published: `raftup port add --node %s %s:%[1]d/%[4]s` does that",
				port.NodePort, cmp.Or(port.Node, has.ControlPlane().Name), netip.AddrPortFrom(port.Address, port.HostPort), port.Protocol)
		}
	}
	for _, port := range without(from.HostPorts, has.HostPorts) {
		p.warnf("the file's host port %d is not opened: `raftup port add --host-port %[1]d` does that", port)
	}
	p.warnOfCreateOnly(from)
}

// warnOfCreateOnly does not refuse, since a flag of create may be why the two differ.
func (p *Plan) warnOfCreateOnly(from *spec.Cluster) {
	has := p.before
	for _, setting := range []struct {
		what    string
		differs bool
	}{
		{"network plugin", has.Network.CustomCNI && !from.Network.CustomCNI},
		{"add-ons", len(without(has.Disabled, from.Disabled))+len(without(from.Disabled, has.Disabled)) > 0},
		{"DNS search list", !slices.Equal(has.Network.DNSSearch, from.Network.DNSSearch) || has.Network.NoHostSearch != from.Network.NoHostSearch},
		{"registryPort", from.RegistryPort != 0 && from.RegistryPort != has.RegistryPort},
		{"monitor", from.Monitor && !has.Monitor},
		{"autostart", from.Autostart && !has.Autostart},
		{"removeOnStop", from.RemoveOnStop && !has.RemoveOnStop},
	} {
		if setting.differs {
			p.warnf("the cluster keeps its own setting for %s, which differs from the file's: only `raftup create` sets that", setting.what)
		}
	}
}

func mountFlag(mount spec.Mount) string {
	text := fmt.Sprint(mount.HostPath, ":", mount.NodePath)
	if mount.ReadOnly {
		text += ":ro"
	}
	return text
}
