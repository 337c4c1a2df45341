package volume

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/printable"
)

// Conditions of a HostVolume. Each has one writer.
const (
	// Ready is the operator's summary.
	Ready = "Ready"
	// Provisioned is the node's word that the data is there.
	Provisioned = "Provisioned"
	// Owned is the node's word that the data is raftup's to erase and alter.
	Owned = "Owned"
	// Resized is false while the node has not reached the size in the spec.
	Resized = "Resized"
	// Released is the operator's word that a deleted volume's claim is gone.
	// Its reason tells the node what to do with the data.
	Released = "Released"
)

// Reasons of the conditions, and of events on claims.
const (
	ReasonReady           = "Ready"
	ReasonUnplaceable     = "Unplaceable"
	ReasonProvisioning    = "Provisioning"
	ReasonCreated         = "Created"
	ReasonCreateFailed    = "CreateFailed"
	ReasonForeign         = "Foreign"
	ReasonClaimFailed     = "ClaimFailed"
	ReasonDataUnavailable = "DataUnavailable"
	ReasonNodeNotReady    = "NodeNotReady"
	ReasonLost            = "Lost"
	ReasonWaitsForMount   = "WaitsForMount"
	ReasonResizeFailed    = "ResizeFailed"
	ReasonInUse           = "InUse"
	ReasonErase           = "Erase"
	ReasonKeep            = "Keep"
	ReasonErased          = "Erased"
	ReasonDeleteFailed    = "DeleteFailed"
)

// SetCondition records a condition in a volume's status.
func SetCondition(hv *v1.HostVolume, kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&hv.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: printable.Brief(message, 900), ObservedGeneration: hv.Generation,
	})
}

// Condition returns a volume's condition of the given kind, or the zero value.
func Condition(hv *v1.HostVolume, kind string) metav1.Condition {
	if found := meta.FindStatusCondition(hv.Status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Holds reports whether a volume's condition is true.
func Holds(hv *v1.HostVolume, kind string) bool {
	return meta.IsStatusConditionTrue(hv.Status.Conditions, kind)
}
