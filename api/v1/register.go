// Package v1 is the stored version of the raftup.dev API.
//
// +kubebuilder:object:generate=true
// +groupName=raftup.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this version of the API.
var GroupVersion = schema.GroupVersion{Group: "raftup.dev", Version: "v1"}

// AddToScheme registers this version's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Host{}, &HostList{}, &HostVolume{}, &HostVolumeList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
