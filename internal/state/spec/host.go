package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	raftupv1 "raftup.dev/raftup/api/v1"
)

// Host returns the API object that holds a machine.
func (m Machine) Host() *raftupv1.Host {
	host := &raftupv1.Host{
		TypeMeta:   metav1.TypeMeta{APIVersion: raftupv1.GroupVersion.String(), Kind: "Host"},
		ObjectMeta: metav1.ObjectMeta{Name: m.Name},
		Spec: raftupv1.HostSpec{
			PublicKey: m.PublicKey, TunnelKey: m.TunnelKey, Revoked: m.Stopped, Pool: m.Pool, Site: m.Site,
			Address: m.Address.String(), LANAddress: m.LANAddress.String(), PodRange: m.PodRange.String(), MTU: int32(m.MTU), Firewall: string(m.Firewall),
			Labels: m.Labels, CPUs: m.CPUs, Memory: m.Memory, KubeletArgs: m.KubeletArgs, VolumeDirs: m.VolumeDirs,
			Release: m.Software.Release, KubernetesBuild: m.Software.Build,
			SSH: raftupv1.HostSSH{Destination: m.SSH.Destination, User: m.SSH.User, Port: int32(m.SSH.Port), ConfigFile: m.SSH.ConfigFile, Identity: m.SSH.Identity},
		},
	}
	if m.Role == ControlPlane {
		host.Spec.Role = string(ControlPlane)
	}
	if m.HubEndpoint.IsValid() {
		host.Spec.HubEndpoint = m.HubEndpoint.String()
	}
	for _, taint := range m.Taints {
		host.Spec.Taints = append(host.Spec.Taints, taint.ToString())
	}
	return host
}

// MachineOf reads a Host, which anyone with the right may have edited.
func (c *Cluster) MachineOf(host *raftupv1.Host) (Machine, error) {
	from := host.Spec
	m := Machine{
		Node: Node{
			Name: host.Name, Role: cmp.Or(Role(from.Role), Worker), Stopped: from.Revoked, Software: Software{Release: from.Release, Build: from.KubernetesBuild},
			NodeSettings: NodeSettings{CPUs: from.CPUs, Memory: from.Memory, Labels: from.Labels, KubeletArgs: from.KubeletArgs},
		},
		Pool: from.Pool, Site: from.Site, MTU: int(cmp.Or(from.MTU, PodMTU)), PublicKey: from.PublicKey, TunnelKey: from.TunnelKey,
		Firewall: FirewallMode(from.Firewall), VolumeDirs: from.VolumeDirs,
		SSH: SSH{Destination: from.SSH.Destination, User: from.SSH.User, Port: uint16(from.SSH.Port), ConfigFile: from.SSH.ConfigFile, Identity: from.SSH.Identity},
	}
	err := errors.Join(m.Address.UnmarshalText([]byte(from.Address)), m.LANAddress.UnmarshalText([]byte(from.LANAddress)),
		m.PodRange.UnmarshalText([]byte(from.PodRange)), m.HubEndpoint.UnmarshalText([]byte(from.HubEndpoint)))
	for _, text := range from.Taints {
		taint, taintErr := ParseTaint(text)
		m.Taints, err = append(m.Taints, taint), errors.Join(err, taintErr)
	}
	return m, cmp.Or(err, ValidateMachineName(m.Name), m.ValidateSettings(), m.Software.Validate(), c.validatePlace(m))
}

// ValidateSettings checks what a user can choose for a machine.
func (m Machine) ValidateSettings() error {
	return errors.Join(m.Validate(), ValidatePool(m.Pool), m.Firewall.Validate(), validateVolumeDirs(m.VolumeDirs))
}

// validatePlace keeps a machine from being sent another node's traffic.
func (c *Cluster) validatePlace(m Machine) error {
	network := c.Network
	if known := c.Machine(m.Name); known != nil && (known.Address != m.Address || known.PodRange != m.PodRange) {
		return errors.New("its address and pod range cannot change")
	} else if _, err := c.Node(m.Name); err == nil {
		return errors.New("a sandbox has its name")
	}
	clashes := func(other Node) bool {
		return other.Name != m.Name && (other.Address == m.Address || other.PodRange.Overlaps(m.PodRange))
	}
	switch {
	case !m.LANAddress.Is4():
		return errors.New("its lanAddress is not an IPv4 address")
	case !network.Nodes.Contains(m.Address) || m.Address.Compare(Nth(network.Nodes, upperHalf)) <= 0:
		return fmt.Errorf("its address is not in the upper half of %s", network.Nodes)
	case !network.Pods.Contains(m.PodRange.Addr()) || m.PodRange != netip.PrefixFrom(m.PodRange.Addr(), network.nodePodBits()).Masked():
		return fmt.Errorf("its pod range is not a /%d in %s", network.nodePodBits(), network.Pods)
	case slices.ContainsFunc(c.Nodes, clashes) || slices.ContainsFunc(c.Machines, func(other Machine) bool {
		return clashes(other.Node) || other.Name != m.Name && other.TunnelKey == m.TunnelKey
	}):
		return errors.New("another node has its address, pod range or tunnel key")
	}
	return nil
}

// maxVolumeDirs is more disks than one machine has.
const maxVolumeDirs = 64

func validateVolumeDirs(dirs []string) error {
	if len(dirs) > maxVolumeDirs {
		return fmt.Errorf("a machine has at most %d volume folders", maxVolumeDirs)
	}
	for i, dir := range dirs {
		if !path.IsAbs(dir) || dir != path.Clean(dir) || dir == "/" || !storable(dir) {
			return fmt.Errorf("volume folder %q: give a plain absolute path on the machine, such as /data/volumes", dir)
		}
		if slices.ContainsFunc(dirs[:i], func(other string) bool {
			return strings.HasPrefix(dir+"/", other+"/") || strings.HasPrefix(other, dir+"/")
		}) {
			return fmt.Errorf("volume folder %q is given twice, or lies in or around another", dir)
		}
	}
	return nil
}
