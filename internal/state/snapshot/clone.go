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
	if differences := differences(&origin, &asked); len(differences) > 0 {
		return Clone{}, fmt.Errorf("the configuration differs from the snapshot in its %s, which a clone cannot change", strings.Join(differences, ", "))
	}
	clone := Clone{Cluster: spec.Cluster{
		Network: origin.Network, Disabled: origin.Disabled, Kubernetes: origin.Kubernetes, Monitor: origin.Monitor,

		Name: asked.Name, API: asked.API, Ports: asked.Ports, HostPorts: asked.HostPorts, Registries: asked.Registries,
		Autostart: asked.Autostart, RemoveOnStop: asked.RemoveOnStop,
	}}
	if len(asked.API.ExtraNames) == 0 {
		clone.Cluster.API.ExtraNames = origin.API.ExtraNames
	}
	clone.planNodes(&origin, &asked, s.FromFile)
	clone.planPorts(&origin)
	clone.planAccess(&origin, s.FromFile)
	return clone, clone.Cluster.Validate()
}

// differences lets the configuration that made the origin be given for its clones too.
func differences(origin, asked *spec.Cluster) (found []string) {
	network := asked.Network
	for what, differs := range map[string]bool{
		"nodes":                  len(asked.Nodes) > 1 && !slices.Equal(spec.Names(asked.Nodes), spec.Names(origin.Nodes)),
		"labels or taints":       slices.ContainsFunc(asked.Nodes, func(node spec.Node) bool { return !marked(origin, asked.Effective(node)) }),
		"address ranges":         changes(network.Nodes, origin.Network.Nodes) || changes(network.Pods, origin.Network.Pods) || changes(network.Services, origin.Network.Services),
		"DNS settings":           changes(network.Domain, origin.Network.Domain) || changesList(network.DNSSearch, origin.Network.DNSSearch),
		"network plugin":         changes(network.CustomCNI, origin.Network.CustomCNI),
		"add-ons":                changesList(asked.Disabled, origin.Disabled) || changes(asked.Monitor, origin.Monitor),
		"settings of Kubernetes": !isEmpty(asked.Kubernetes) && fmt.Sprint(asked.Kubernetes) != fmt.Sprint(origin.Kubernetes),
	} {
		if differs {
			found = append(found, what)
		}
	}
	slices.Sort(found)
	return found
}

// isEmpty, unlike a comparison with zero, takes an empty list or map for none.
func isEmpty(settings spec.Kubernetes) bool {
	return fmt.Sprint(settings) == fmt.Sprint(spec.Kubernetes{})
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
		node.Stopped, node.NodeSettings = false, c.settings(node.NodeSettings, own, asked.NodeDefaults, fromFile)
		c.Cluster.Nodes = append(c.Cluster.Nodes, node)
	}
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
	settings.Mounts = slices.Clone(asked.Mounts)
	for _, mount := range had.Mounts {
		replaces := func(given spec.Mount) bool { return given.NodePath == mount.NodePath }
		shares := func(given spec.Mount) bool {
			return given.HostPath == mount.HostPath && !given.ReadOnly && !mount.ReadOnly
		}
		switch given := slices.Concat(asked.Mounts, askedForAll.Mounts); {
		case slices.ContainsFunc(given, shares):
			c.warnf("the clone writes to the host's %q, as its origin did: do not let both run a program that keeps its data there", mount.HostPath)
		case slices.ContainsFunc(given, replaces):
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
		case slices.ContainsFunc(cluster.Registries, func(given spec.Registry) bool { return given.Host == registry.Host }):
		case fromFile:
			// They say where the user's logins are sent.
			c.warnf("the clone lacks its origin's settings for the registry %q: give them in a --config file", registry.Host)
		default:
			cluster.Registries = append(cluster.Registries, registry)
		}
	}
}
