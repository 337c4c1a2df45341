package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
)

// HostVolume is storage on one node's own disk, described in Nomad's terms.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=hv,categories=raftup
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.status.nodeID`
// +kubebuilder:printcolumn:name=Plugin,type=string,JSONPath=`.spec.pluginID`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type HostVolume struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec HostVolumeSpec `json:"spec"`
	// +optional
	Status HostVolumeStatus `json:"status,omitzero"`
}

// The API server checks a request only against the version that it was sent
// in, so every rule of v1 is repeated here.

// HostVolumeSpec says what to make and where it may go.
//
// +kubebuilder:validation:XValidation:rule="!has(self.hostPath) || has(self.nodeID)",message="hostPath needs nodeID"
// +kubebuilder:validation:XValidation:rule="has(self.pluginID) ? has(oldSelf.pluginID) && self.pluginID == oldSelf.pluginID : !has(oldSelf.pluginID)",message="pluginID cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.hostPath) ? has(oldSelf.hostPath) && self.hostPath == oldSelf.hostPath : !has(oldSelf.hostPath)",message="hostPath cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.nodePool) ? has(oldSelf.nodePool) && self.nodePool == oldSelf.nodePool : !has(oldSelf.nodePool)",message="nodePool cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.nodeID) || has(self.nodeID) && self.nodeID == oldSelf.nodeID",message="nodeID cannot be changed once it is set"
// +kubebuilder:validation:XValidation:rule="!has(self.capacityMin) || !has(self.capacityMax) || [self.capacityMin, self.capacityMax].exists(s, !s.matches('^[0-9.]+ ?[kKMGTPE]?i?B?$')) || sign(quantity(self.capacityMax.replace(' ', \"\").replace('B', \"\").replace('K', 'k').replace('ki', 'Ki'))) == 0 || !quantity(self.capacityMax.replace(' ', \"\").replace('B', \"\").replace('K', 'k').replace('ki', 'Ki')).isLessThan(quantity(self.capacityMin.replace(' ', \"\").replace('B', \"\").replace('K', 'k').replace('ki', 'Ki')))",message="capacityMax must not be below capacityMin"
type HostVolumeSpec struct {
	// PluginID makes the volume: mkdir, ext4, or an executable in the node's
	// plugin folder. Without pluginID and hostPath, mkdir is used.
	// +optional
	PluginID v1.PluginName `json:"pluginID,omitempty"`

	// Parameters are passed to the plugin.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Parameters map[string]string `json:"parameters,omitempty"`

	// HostPath registers a path that already exists on nodeID.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:XValidation:rule="self.startsWith('/')",message="must be an absolute path"
	// +optional
	HostPath string `json:"hostPath,omitempty"`

	// NodeID puts the volume on the node with this name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeID string `json:"nodeID,omitempty"`

	// NodePool limits placement to the nodes of one pool.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	NodePool string `json:"nodePool,omitempty"`

	// Constraints limit placement. All must hold.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Constraints []v1.Constraint `json:"constraints,omitempty"`

	// CapacityMin is the least size that will do.
	// +optional
	CapacityMin Size `json:"capacityMin,omitempty"`

	// CapacityMax is the size that the volume must not exceed.
	// +optional
	CapacityMax Size `json:"capacityMax,omitempty"`

	// Capabilities are the ways in which pods may use the volume. A volume has
	// one attachment mode: that of the first capability.
	// +kubebuilder:default={{accessMode: single-node-writer, attachmentMode: file-system}}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="self[0].attachmentMode == oldSelf[0].attachmentMode",message="the first capability's attachmentMode cannot be changed"
	// +listType=atomic
	// +optional
	Capabilities []Capability `json:"capabilities,omitempty"`
}

// Size is a number of bytes, such as 10GiB (binary), 20G or 20GB (decimal).
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]+([.][0-9]+)? ?([kKMGTPE]|[KMGTPE]i)?B?$') && !quantity(self.replace(' ', \"\").replace('B', \"\").replace('K', 'k').replace('ki', 'Ki')).isGreaterThan(quantity('1Ei'))",message="must be a size from 0 to 1EiB, such as 10GiB or 20G"
type Size string

// Capability is one way to use a volume.
type Capability struct {
	// +kubebuilder:default=single-node-writer
	// +optional
	AccessMode v1.AccessMode `json:"accessMode,omitempty"`

	// +kubebuilder:default=file-system
	// +optional
	AttachmentMode AttachmentMode `json:"attachmentMode,omitempty"`
}

// AttachmentMode is how a volume is attached to a pod.
//
// +kubebuilder:validation:Enum=file-system;block-device
type AttachmentMode string

// The attachment modes.
const (
	FileSystem  AttachmentMode = "file-system"
	BlockDevice AttachmentMode = "block-device"
)

// HostVolumeStatus is what the operator and the volume's node report.
type HostVolumeStatus struct {
	// State sums up the conditions.
	// +optional
	State State `json:"state,omitempty"`

	// NodeID is the name of the node that the volume was placed on.
	// +optional
	NodeID string `json:"nodeID,omitempty"`

	v1.VolumeReport `json:",inline"`

	// V1Fields repeats the annotations v1.conversion.raftup.dev/*. A client
	// can replace the metadata or the status but never both at once, so one
	// copy survives every write.
	// +optional
	V1Fields map[string]string `json:"v1Fields,omitempty"`
}

// State is where a volume is in its life.
//
// +kubebuilder:validation:Enum=pending;ready;unavailable
type State string

// The states, which match the phases of v1.
const (
	StatePending     State = "pending"
	StateReady       State = "ready"
	StateUnavailable State = "unavailable"
)

// HostVolumeList is a list of HostVolumes.
//
// +kubebuilder:object:root=true
type HostVolumeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostVolume `json:"items"`
}
