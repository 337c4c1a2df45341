package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Host holds the public identity of the node with the same name, and all of an
// enrolled machine's settings. It has one version, so that joining a cluster never depends on a conversion webhook.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=raftup
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=`.spec.address`
// +kubebuilder:printcolumn:name="Pod range",type=string,JSONPath=`.spec.podRange`
// +kubebuilder:printcolumn:name=Pool,type=string,JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name=Tunnel,type=string,JSONPath=`.status.tunnel`
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Host struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HostSpec `json:"spec"`
	// +optional
	Status HostStatus `json:"status,omitzero"`
}

// HostSpec is what a node's certificates are made from, and what a machine is made to match.
type HostSpec struct {
	// PublicKey is the public half of the node's key, in PEM.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	PublicKey string `json:"publicKey"`

	// Address is the node's InternalIP.
	// +kubebuilder:validation:MaxLength=45
	// +kubebuilder:validation:XValidation:rule="isIP(self)",message="must be an IP address"
	Address string `json:"address"`

	// PodRange is the range that the node's pods get their addresses from.
	// +kubebuilder:validation:MaxLength=49
	// +kubebuilder:validation:XValidation:rule="isCIDR(self)",message="must be a range such as 10.244.1.0/24"
	// +optional
	PodRange string `json:"podRange,omitempty"`

	// Role is control-plane for a machine that is one. Only raftup enroll sets it, since that takes the cluster's keys.
	// +kubebuilder:validation:Enum=control-plane
	// +optional
	Role string `json:"role,omitempty"`

	// Pool is the group of nodes that this one belongs to.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Pool string `json:"pool,omitempty"`
	// TunnelKey is the public half of an enrolled machine's WireGuard key, in base64.
	// +kubebuilder:validation:MaxLength=44
	// +optional
	TunnelKey string `json:"tunnelKey,omitempty"`
	// LANAddress is an enrolled machine's address outside the tunnel.
	// +kubebuilder:validation:MaxLength=45
	// +optional
	LANAddress string `json:"lanAddress,omitempty"`
	// Site groups the enrolled machines that talk to each other without the hub.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Site string `json:"site,omitempty"`
	// HubEndpoint is the address and port at which the machine first looks for the hub.
	// +kubebuilder:validation:MaxLength=53
	// +optional
	HubEndpoint string `json:"hubEndpoint,omitempty"`
	// MTU is the largest packet that the machine's tunnel carries.
	// +kubebuilder:validation:Minimum=512
	// +kubebuilder:validation:Maximum=1380
	// +optional
	MTU int32 `json:"mtu,omitempty"`
	// Firewall is keep if the machine's own chains must stay as they are.
	// +kubebuilder:validation:Enum=open;keep
	// +optional
	Firewall string `json:"firewall,omitempty"`
	// Revoked shuts the machine out.
	// +optional
	Revoked bool `json:"revoked,omitempty"`
	// SSH is how the machine was reached when it was enrolled.
	// +optional
	SSH HostSSH `json:"ssh,omitzero"`

	// Labels are put on the machine's Node.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are put on the machine's Node. Each reads KEY[=VALUE]:EFFECT.
	// +optional
	Taints []string `json:"taints,omitempty"`
	// CPUs is how many the machine offers to pods. The default is all.
	// +optional
	CPUs *resource.Quantity `json:"cpus,omitempty"`
	// Memory is how much the machine offers to pods. The default is all.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// KubeletArgs are further arguments of the machine's kubelet, as --name=value.
	// +optional
	KubeletArgs []string `json:"kubeletArgs,omitempty"`
	// VolumeDirs are the folders in which the machine makes new volumes.
	// +optional
	VolumeDirs []string `json:"volumeDirs,omitempty"`

	// Release names the build of raftup that the machine should run. raftup upgrade sets it.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Release string `json:"release,omitempty"`
	// KubernetesBuild names the programs that it should run in place of the release's own. raftup upgrade sets it.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	KubernetesBuild string `json:"kubernetesBuild,omitempty"`
}

// HostSSH holds what was given to ssh. Empty fields are left to its configuration.
type HostSSH struct {
	// +optional
	Destination string `json:"destination,omitempty"`
	// +optional
	User string `json:"user,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// ConfigFile is a path on the administrator's computer.
	// +optional
	ConfigFile string `json:"configFile,omitempty"`
	// Identity is the path of a key on the administrator's computer.
	// +optional
	Identity string `json:"identity,omitempty"`
}

// TunnelState says whether the control planes reach an enrolled machine.
type TunnelState string

// The states of a tunnel.
const (
	TunnelConnected    TunnelState = "Connected"
	TunnelDisconnected TunnelState = "Disconnected"
)

// HostStatus is what the leader among the control planes last saw of the node.
type HostStatus struct {
	// Tunnel is Connected or Disconnected. A sandbox has no tunnel.
	// +optional
	Tunnel TunnelState `json:"tunnel,omitempty"`
	// Release names the build of raftup that the machine runs.
	// +optional
	Release string `json:"release,omitempty"`
	// Problem says why the machine does not match its Host.
	// +optional
	Problem string `json:"problem,omitempty"`
}

// HostList is a list of Hosts.
//
// +kubebuilder:object:root=true
type HostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Host `json:"items"`
}
