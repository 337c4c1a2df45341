package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostVolumeStatus is what the operator and the volume's node report.
type HostVolumeStatus struct {
	// Phase sums up the conditions.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// NodeName is the node that the volume was placed on.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	VolumeReport `json:",inline"`
}

// VolumeReport is the part of the status that all versions spell alike, so
// that no write through another version can drop any of it.
type VolumeReport struct {
	// ObservedGeneration is the generation of the spec that the node has acted on.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Path is where the data is on the node.
	// +optional
	Path string `json:"path,omitempty"`

	// Capacity is the volume's present size.
	// +optional
	Capacity *resource.Quantity `json:"capacity,omitempty"`

	// SizeEnforced says whether writes beyond the capacity fail. It is absent
	// until the volume has been made.
	// +optional
	SizeEnforced *bool `json:"sizeEnforced,omitempty"`

	// Used is how much the volume held when it was last measured.
	// +optional
	Used *resource.Quantity `json:"used,omitempty"`

	// PersistentVolumeName is the PersistentVolume that stands for this volume.
	// +optional
	PersistentVolumeName string `json:"persistentVolumeName,omitempty"`

	// Claimants are the pods that have the volume mounted.
	// +listType=atomic
	// +optional
	Claimants []Claimant `json:"claimants,omitempty"`

	// Conditions say why the volume is in its phase.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Phase is where a volume is in its life.
//
// +kubebuilder:validation:Enum=Pending;Ready;Unavailable
type Phase string

// The phases.
const (
	// PhasePending lasts until a node has made the volume.
	PhasePending Phase = "Pending"
	// PhaseReady means that pods can mount the volume.
	PhaseReady Phase = "Ready"
	// PhaseUnavailable means that the node is down or gone, or has lost the data.
	PhaseUnavailable Phase = "Unavailable"
)

// Claimant is a pod that has a volume mounted.
type Claimant struct {
	// Pod is the pod's name.
	Pod string `json:"pod"`
	// Namespace is the pod's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// ReadOnly is set when the pod cannot write.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
}
