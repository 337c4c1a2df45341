package snapshot

import (
	"slices"

	"raftup.dev/raftup/internal/state/spec"
)

// Rewind describes a cluster once it has been put back to the snapshot. What
// is inside it is the snapshot's, and all that ties it to this machine stays.
func (s *Snapshot) Rewind(current spec.Cluster) (Clone, error) {
	origin, rewound := s.Manifest.Cluster, Clone{Cluster: current}
	cluster := &rewound.Cluster
	cluster.Network, cluster.Disabled, cluster.Kubernetes = origin.Network, origin.Disabled, origin.Kubernetes
	cluster.KubernetesVersion, cluster.KubernetesBuild, cluster.KubernetesPinned = origin.KubernetesVersion, origin.KubernetesBuild, origin.KubernetesPinned
	cluster.NodeDefaults, cluster.Nodes = withTies(origin.NodeDefaults, current.NodeDefaults), nil
	// Two clusters with kind's names have none in common.
	_, renamed := current.Node(origin.ControlPlane().Name)
	for i, node := range origin.Nodes {
		had := origin.Effective(node).Mounts
		var ties spec.NodeSettings
		if match, err := current.Node(node.Name); err == nil {
			ties = match.NodeSettings
		} else if renamed != nil && i < len(current.Nodes) {
			ties = current.Nodes[i].NodeSettings
		}
		node.Stopped, node.Software, node.NodeSettings = false, spec.Software{}, withTies(node.NodeSettings, ties)
		cluster.Nodes = append(cluster.Nodes, node)
		for _, mount := range had {
			if !slices.ContainsFunc(cluster.Effective(node).Mounts, func(own spec.Mount) bool { return own.NodePath == mount.NodePath }) {
				rewound.warnf("the snapshot's cluster had the host's %q at %q: `raftup mount add` gives this one a folder there", mount.HostPath, mount.NodePath)
			}
		}
	}
	return rewound, cluster.Validate()
}

func withTies(settings, ties spec.NodeSettings) spec.NodeSettings {
	settings.CPUs, settings.Memory, settings.Mounts, settings.Devices = ties.CPUs, ties.Memory, ties.Mounts, ties.Devices
	return settings
}
