package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Raise raftup.dev/revision in each release that changes either version's
// schema: it stops an older operator from putting its own schema back.

// HostVolume is storage on one node's own disk.
//
// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:metadata:annotations="raftup.dev/revision=1"
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=hv,categories=raftup
// +kubebuilder:selectablefield:JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name=Plugin,type=string,JSONPath=`.spec.plugin`
// +kubebuilder:printcolumn:name=Capacity,type=string,JSONPath=`.status.capacity`
// +kubebuilder:printcolumn:name=Claim,type=string,JSONPath=`.spec.claimRef.name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Access modes",type=string,JSONPath=`.spec.accessModes`,priority=1
// +kubebuilder:printcolumn:name=Reclaim,type=string,JSONPath=`.spec.reclaimPolicy`,priority=1
// +kubebuilder:printcolumn:name=Path,type=string,JSONPath=`.status.path`,priority=1
type HostVolume struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec HostVolumeSpec `json:"spec"`
	// +optional
	Status HostVolumeStatus `json:"status,omitzero"`
}

// HostVolumeSpec says what to make and where it may go.
//
// +kubebuilder:validation:XValidation:rule="!has(self.hostPath) || has(self.nodeName)",message="hostPath needs nodeName"
// +kubebuilder:validation:XValidation:rule="has(self.plugin) ? has(oldSelf.plugin) && self.plugin == oldSelf.plugin : !has(oldSelf.plugin)",message="plugin cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.hostPath) ? has(oldSelf.hostPath) && self.hostPath == oldSelf.hostPath : !has(oldSelf.hostPath)",message="hostPath cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.pool) ? has(oldSelf.pool) && self.pool == oldSelf.pool : !has(oldSelf.pool)",message="pool cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.nodeName) || has(self.nodeName) && self.nodeName == oldSelf.nodeName",message="nodeName cannot be changed once it is set"
type HostVolumeSpec struct {
	// Plugin makes the volume: mkdir, ext4, or an executable in the node's
	// plugin folder. Without plugin and hostPath, mkdir is used.
	// +optional
	Plugin PluginName `json:"plugin,omitempty"`

	// Parameters are passed to the plugin.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Parameters map[string]string `json:"parameters,omitempty"`

	// HostPath registers a path that already exists on nodeName. No plugin
	// runs, and deleting the volume never touches the data.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:XValidation:rule="self.startsWith('/')",message="must be an absolute path"
	// +optional
	HostPath string `json:"hostPath,omitempty"`

	// NodeName puts the volume on this node.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// Pool limits placement to the nodes of one pool.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Pool string `json:"pool,omitempty"`

	// NodeSelector limits placement to nodes with matching labels.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Constraints limit placement by Nomad's rules. All must hold.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Constraints []Constraint `json:"constraints,omitempty"`

	// Capacity bounds the volume's size.
	// +optional
	Capacity Capacity `json:"capacity,omitzero"`

	// AccessModes are the ways in which pods may use the volume.
	// +kubebuilder:default={single-node-writer}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4
	// +listType=set
	// +optional
	AccessModes []AccessMode `json:"accessModes,omitempty"`

	// VolumeMode says whether pods get a file system or a block device.
	// +kubebuilder:default=Filesystem
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volumeMode cannot be changed"
	// +optional
	VolumeMode VolumeMode `json:"volumeMode,omitempty"`

	// ReclaimPolicy says what becomes of the volume when its claim is deleted.
	// +kubebuilder:default=Delete
	// +optional
	ReclaimPolicy ReclaimPolicy `json:"reclaimPolicy,omitempty"`

	// StorageClassName is the class of the volume's PersistentVolume.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`

	// ClaimRef is the PersistentVolumeClaim that the volume serves.
	// +optional
	ClaimRef *ClaimReference `json:"claimRef,omitempty"`
}

// PluginName is the file name of a volume plugin.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`
type PluginName string

// The rules match a pattern before they parse, because parsing a quantity with
// a long exponent takes minutes.

// Capacity bounds a volume's size in bytes. Zero is the same as no bound.
//
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || [string(self.min), string(self.max)].exists(s, !s.matches('^[0-9.]+([numkKMGTPE]i?|[eE][+-]?[0-9]{1,2})?$')) || sign(quantity(string(self.max))) == 0 || !quantity(string(self.max)).isLessThan(quantity(string(self.min)))",message="max must not be below min"
type Capacity struct {
	// Min is the least size that will do.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9.]+([numkKMGTPE]i?|[eE][+-]?[0-9]{1,2})?$') && isQuantity(string(self)) && !quantity(string(self)).isGreaterThan(quantity('1Ei'))",message="must be a size from 0 to 1Ei, such as 10Gi or 20G"
	// +optional
	Min *resource.Quantity `json:"min,omitempty"`

	// Max is the size that the volume must not exceed.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9.]+([numkKMGTPE]i?|[eE][+-]?[0-9]{1,2})?$') && isQuantity(string(self)) && !quantity(string(self)).isGreaterThan(quantity('1Ei'))",message="must be a size from 0 to 1Ei, such as 10Gi or 20G"
	// +optional
	Max *resource.Quantity `json:"max,omitempty"`
}

// Constraint compares an attribute of a node with a value.
type Constraint struct {
	// Attribute is written as in Nomad, such as ${meta.rack}.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Attribute string `json:"attribute,omitempty"`

	// Operator is one of Nomad's. It is = when left out.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="!(self in ['distinct_hosts', 'distinct_property'])",message="distinct_hosts and distinct_property do not apply to volumes"
	// +optional
	Operator string `json:"operator,omitempty"`

	// Value is what the attribute is compared with.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Value string `json:"value,omitempty"`
}

// AccessMode is single-node-reader-only, single-node-writer,
// single-node-multi-writer or single-node-single-writer.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule="self in ['single-node-reader-only', 'single-node-writer', 'single-node-multi-writer', 'single-node-single-writer']",message="a host volume lives on one node: the valid access modes are single-node-reader-only, single-node-writer, single-node-multi-writer and single-node-single-writer"
type AccessMode string

// The access modes.
const (
	SingleNodeReaderOnly   AccessMode = "single-node-reader-only"
	SingleNodeWriter       AccessMode = "single-node-writer"
	SingleNodeMultiWriter  AccessMode = "single-node-multi-writer"
	SingleNodeSingleWriter AccessMode = "single-node-single-writer"
)

// VolumeMode is how a volume is attached to a pod.
//
// +kubebuilder:validation:Enum=Filesystem;Block
type VolumeMode string

// The volume modes, spelled as in a PersistentVolume.
const (
	VolumeModeFilesystem VolumeMode = "Filesystem"
	VolumeModeBlock      VolumeMode = "Block"
)

// ReclaimPolicy says whether a volume outlives its claim.
//
// +kubebuilder:validation:Enum=Delete;Retain
type ReclaimPolicy string

// The reclaim policies, spelled as in a PersistentVolume.
const (
	ReclaimDelete ReclaimPolicy = "Delete"
	ReclaimRetain ReclaimPolicy = "Retain"
)

// ClaimReference names a PersistentVolumeClaim in the volume's namespace.
//
// +structType=atomic
type ClaimReference struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// UID tells the claim from a later one with the same name.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Type=string
	// +optional
	UID types.UID `json:"uid,omitempty"`
}

// HostVolumeList is a list of HostVolumes.
//
// +kubebuilder:object:root=true
type HostVolumeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostVolume `json:"items"`
}
