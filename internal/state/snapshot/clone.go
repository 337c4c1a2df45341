package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/spec"
)

// Clone describes a cluster to be made from a snapshot.
type Clone struct {
	Cluster spec.Cluster
	// Ports are the origin's that are to be published too, once each has a free HostPort.
	Ports []spec.Port
	// Warnings name what the origin had and the clone has not, and the folders that both write to.
	Warnings []string
}

// Plan describes a clone. What is inside the cluster comes from the snapshot,
// and what ties it to this machine from asked, the user's flags and
// configuration. A stored snapshot adds those of its ties that cannot harm its
// origin. A file may come from anyone, and adds none.
func (s *Snapshot) Plan(asked spec.Cluster) (Clone, error) {
	origin := s.Manifest.Cluster
	asked = withNamesOf(&origin, asked)
	if differences := differences(&origin, &asked); len(differences) > 0 {
		return Clone{}, fmt.Errorf("the configuration differs from the snapshot in its %s, which a clone cannot change", strings.Join(differences, ", "))
	}
	clone := Clone{Cluster: spec.Cluster{
		Network: origin.Network, Disabled: origin.Disabled, Kubernetes: layOver(origin.Kubernetes, asked.Kubernetes), Monitor: origin.Monitor || asked.Monitor,
		KubernetesVersion: origin.KubernetesVersion, KubernetesBuild: origin.KubernetesBuild, KubernetesPinned: origin.KubernetesPinned,

		Name: asked.Name, API: asked.API, Ports: asked.Ports, HostPorts: asked.HostPorts, Registries: asked.Registries, LendLogins: asked.LendLogins,
		RegistryPort: asked.RegistryPort, Autostart: asked.Autostart, RemoveOnStop: asked.RemoveOnStop,
	}}
	if len(asked.API.ExtraNames) == 0 {
		clone.Cluster.API.ExtraNames = origin.API.ExtraNames
	}
	if search := asked.Network; len(search.DNSSearch) > 0 || search.NoHostSearch {
		clone.Cluster.Network.DNSSearch, clone.Cluster.Network.NoHostSearch = search.DNSSearch, search.NoHostSearch
	}
	clone.planNodes(&origin, &asked, s.FromFile)
	clone.planPorts(&origin)
	clone.planAccess(&origin, s.FromFile)
	if err := clone.Cluster.Validate(); err != nil {
		return Clone{}, err
	}
	return clone, clone.Cluster.AssignAddresses()
}

// withNamesOf gives the nodes that were asked for the names that they have in the clone.
func withNamesOf(origin *spec.Cluster, asked spec.Cluster) spec.Cluster {
	asked.Nodes, asked.Ports = slices.Clone(asked.Nodes), slices.Clone(asked.Ports)
	names := map[string]string{}
	for i := range asked.Nodes {
		name := asked.Nodes[i].Name
		if added := i + 1 - len(origin.Nodes); added > 0 {
			name = origin.WorkerName(origin.HighestWorker() + added)
		} else if origin.KindNames || reflect.ValueOf(asked.Nodes[i].NodeSettings).IsZero() {
			name = origin.Nodes[i].Name
		}
		names[asked.Nodes[i].Name], asked.Nodes[i].Name = name, name
	}
	for i, port := range asked.Ports {
		asked.Ports[i].Node = cmp.Or(names[port.Node], port.Node)
	}
	return asked
}

// differences lets the configuration that made the origin be given for its clones too.
func differences(origin, asked *spec.Cluster) (found []string) {
	network, kept := asked.Network, asked.Nodes[:min(len(asked.Nodes), len(origin.Nodes))]
	for what, differs := range map[string]bool{
		"nodes":            len(asked.Nodes) > 1 && !slices.Equal(spec.Names(kept), spec.Names(origin.Nodes)),
		"control planes":   asked.Replicated,
		"labels or taints": slices.ContainsFunc(kept, func(node spec.Node) bool { return !marked(origin, asked.Effective(node)) }),
		"address ranges": changes(network.Nodes, origin.Network.Nodes) || changes(network.Pods, origin.Network.Pods) ||
			changes(network.Services, origin.Network.Services) || changes(network.NodePodBits, origin.Network.NodePodBits),
		"DNS domain":                     changes(network.Domain, origin.Network.Domain),
		"network plugin":                 changes(network.CustomCNI, origin.Network.CustomCNI),
		"add-ons":                        changesList(asked.Disabled, origin.Disabled),
		"storage settings of Kubernetes": storageOf(layOver(origin.Kubernetes, asked.Kubernetes)) != storageOf(origin.Kubernetes),
	} {
		if differs {
			found = append(found, what)
		}
	}
	slices.Sort(found)
	return found
}

// layOver replaces each of the origin's lists for which another was given.
func layOver(had, asked spec.Kubernetes) spec.Kubernetes {
	return spec.Kubernetes{
		FeatureGates: given(asked.FeatureGates, had.FeatureGates), RuntimeConfig: given(asked.RuntimeConfig, had.RuntimeConfig),
		EtcdArgs: given(asked.EtcdArgs, had.EtcdArgs), APIServerArgs: given(asked.APIServerArgs, had.APIServerArgs),
		ControllerManagerArgs: given(asked.ControllerManagerArgs, had.ControllerManagerArgs),
		SchedulerArgs:         given(asked.SchedulerArgs, had.SchedulerArgs), ProxyArgs: given(asked.ProxyArgs, had.ProxyArgs),
	}
}

func given[T []string | map[string]bool](asked, had T) T {
	if len(asked) > 0 {
		return asked
	}
	return had
}

// storageOf picks the arguments that say where the objects are, and how they are read.
func storageOf(settings spec.Kubernetes) [5]string {
	etcd, api := settings.EtcdArgs, settings.APIServerArgs
	return [...]string{
		argument(etcd, "--data-dir"), argument(etcd, "--wal-dir"),
		argument(api, "--etcd-servers"), argument(api, "--etcd-prefix"), argument(api, "--encryption-provider-config"),
	}
}

func changes[T comparable](asked, had T) bool {
	return !reflect.ValueOf(asked).IsZero() && asked != had
}

func changesList[T comparable](asked, had []T) bool {
	return len(asked) > 0 && !slices.Equal(asked, had)
}

// marked reports whether the origin's node has the labels and taints of asked. They count only when a Node is made.
func marked(origin *spec.Cluster, asked spec.Node) bool {
	own, err := origin.Member(asked.Name)
	if err != nil {
		return true // That is a difference of its own.
	}
	labels := maps.Clone(own.Labels)
	maps.Copy(labels, asked.Labels)
	return maps.Equal(labels, own.Labels) && !slices.ContainsFunc(asked.Taints, func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(own.Taints, func(had corev1.Taint) bool { return had.MatchTaint(&taint) && had.Value == taint.Value })
	})
}

func (c *Clone) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

func (c *Clone) planNodes(origin, asked *spec.Cluster, fromFile bool) {
	c.Cluster.NodeDefaults = c.settings(origin.NodeDefaults, asked.NodeDefaults, spec.NodeSettings{}, fromFile)
	for _, node := range origin.Nodes {
		var own spec.NodeSettings
		if match, err := asked.Node(node.Name); err == nil {
			own = match.NodeSettings
		}
		node.Stopped, node.Software, node.NodeSettings = false, spec.Software{}, c.settings(node.NodeSettings, own, asked.NodeDefaults, fromFile)
		c.Cluster.Nodes = append(c.Cluster.Nodes, node)
	}
	c.Cluster.Nodes = append(c.Cluster.Nodes, asked.Nodes[min(len(asked.Nodes), len(origin.Nodes)):]...)
}

// settings lays what was asked for a node, and for all nodes, over what it had.
func (c *Clone) settings(had, asked, askedForAll spec.NodeSettings, fromFile bool) spec.NodeSettings {
	settings := had
	if askedForAll.CPUs != nil {
		settings.CPUs = nil
	}
	if askedForAll.Memory != nil {
		settings.Memory = nil
	}
	settings.CPUs, settings.Memory = cmp.Or(asked.CPUs, settings.CPUs), cmp.Or(asked.Memory, settings.Memory)
	if len(asked.KubeletArgs) > 0 {
		settings.KubeletArgs = asked.KubeletArgs
	}
	if settings.Devices = asked.Devices; len(had.Devices) > 0 && len(asked.Devices) == 0 {
		c.warnf("the clone lacks its origin's devices, such as %q: --device gives it one", had.Devices[0])
	}
	settings.Mounts = slices.Clone(asked.Mounts)
	for _, mount := range had.Mounts {
		replaces := func(own spec.Mount) bool { return own.NodePath == mount.NodePath }
		shares := func(own spec.Mount) bool {
			return own.HostPath == mount.HostPath && !own.ReadOnly && !mount.ReadOnly
		}
		switch mounts := slices.Concat(asked.Mounts, askedForAll.Mounts); {
		case slices.ContainsFunc(mounts, shares):
			c.warnf("the clone writes to the host's %q, as its origin did: do not let both run a program that keeps its data there", mount.HostPath)
		case slices.ContainsFunc(mounts, replaces):
		case mount.ReadOnly && !fromFile && exists(mount.HostPath):
			settings.Mounts = append(settings.Mounts, mount)
		default:
			// Two copies of a program that write to one folder would ruin it.
			c.warnf("the clone does not mount the host's %q at %q, as its origin did: --mount gives it a folder there", mount.HostPath, mount.NodePath)
		}
	}
	return settings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *Clone) planPorts(origin *spec.Cluster) {
	for _, port := range origin.Ports {
		sameTarget := func(other spec.Port) bool {
			return other.NodePort == port.NodePort && other.Protocol == port.Protocol &&
				cmp.Or(other.Node, origin.ControlPlane().Name) == cmp.Or(port.Node, origin.ControlPlane().Name)
		}
		if !slices.ContainsFunc(c.Cluster.Ports, sameTarget) && !slices.ContainsFunc(c.Ports, sameTarget) {
			port.Address, port.HostPort = netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0
			c.Ports = append(c.Ports, port)
		}
	}
}

// planAccess decides what the clone may reach through the host.
func (c *Clone) planAccess(origin *spec.Cluster, fromFile bool) {
	cluster := &c.Cluster
	if origin.RegistryPort != 0 && cluster.RegistryPort == 0 {
		c.warnf("the clone has no registry to push to, as its origin had: --registry gives it one")
	}
	for _, port := range origin.HostPorts {
		switch {
		case slices.Contains(cluster.HostPorts, port):
		case fromFile:
			c.warnf("the clone's pods cannot reach the host's port %[1]d, as its origin's could: --host-port %[1]d allows that", port)
		default:
			cluster.HostPorts = append(cluster.HostPorts, port)
		}
	}
	for _, registry := range origin.Registries {
		switch {
		case slices.ContainsFunc(cluster.Registries, func(own spec.Registry) bool { return own.Host == registry.Host }):
		case fromFile:
			// They say where the user's logins are sent.
			c.warnf("the clone lacks its origin's settings for the registry %q: give them in a --config file", registry.Host)
		default:
			cluster.Registries = append(cluster.Registries, registry)
		}
	}
}
