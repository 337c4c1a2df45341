// Package volume holds what the operator, the nodes and the command line must
// agree on about host volumes. Its sub-packages do the work.
package volume

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/state/spec"
)

// Driver names the CSI driver and the provisioner of its storage classes.
const Driver = "volumes.raftup.dev"

// The built-in plugins and storage classes.
const (
	PluginMkdir = "mkdir"
	PluginExt4  = "ext4"
	// PluginShared makes a folder on the control plane, which every sandbox can mount.
	PluginShared  = "mkdir-shared"
	ClassStandard = "standard"
	ClassSized    = "sized"
	ClassShared   = "shared"
)

// Parameters of a storage class. All others go to the plugin.
const (
	ClassPlugin     = "plugin"
	ClassPool       = "pool"
	ClassAccessMode = "accessMode"
)

// Labels of a node.
const (
	// NodeLabel ties a PersistentVolume to its node. The kubelet sets it for the driver.
	NodeLabel = "topology.raftup.dev/node"
	// PoolLabel names a node's pool.
	PoolLabel = spec.PoolLabel
	// PluginLabelPrefix, followed by a plugin's name, holds that plugin's version.
	PluginLabelPrefix = "plugins.raftup.dev/"
)

// Pools that mean something without a label.
const (
	DefaultPool = "default"
	AllPools    = "all"
)

const (
	// Finalizer holds a HostVolume and its PersistentVolume until the data is dealt with.
	Finalizer = "raftup.dev/host-volume"
	// AbandonAnnotation, set to "true", lets a deletion finish without the node.
	AbandonAnnotation = "raftup.dev/abandon"
)

// Attributes of a PersistentVolume's CSI source.
const (
	AttributeNamespace = "namespace"
	AttributeName      = "name"
	AttributeNode      = "node"
)

// PersistentVolumeName names the PersistentVolume of the volume with the given ID,
// which is the UID of its HostVolume.
func PersistentVolumeName(id string) string { return "hv-" + id }

// PluginOf returns the plugin that makes a volume, or "" for a registered path.
func PluginOf(spec *v1.HostVolumeSpec) string {
	if spec.HostPath != "" {
		return ""
	}
	return cmp.Or(string(spec.Plugin), PluginMkdir)
}

// BuiltIn reports whether a plugin is part of raftup.
func BuiltIn(plugin string) bool { return MakesFolders(plugin) || plugin == PluginExt4 }

// MakesFolders reports whether a plugin is a built-in one whose volumes are plain folders.
func MakesFolders(plugin string) bool { return plugin == PluginMkdir || plugin == PluginShared }

// IsShared reports whether every sandbox can mount a volume.
func IsShared(spec *v1.HostVolumeSpec) bool { return PluginOf(spec) == PluginShared }

// ClaimName names the claim that a volume serves.
func ClaimName(hv *v1.HostVolume) string {
	if hv.Spec.ClaimRef != nil {
		return hv.Spec.ClaimRef.Name
	}
	return hv.Name
}

// PoolOf returns a node's pool.
func PoolOf(node *corev1.Node) string { return cmp.Or(node.Labels[PoolLabel], DefaultPool) }
