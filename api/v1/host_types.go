package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Host holds the public identity of the node with the same name. It has one
// version, so that joining a cluster never depends on a conversion webhook.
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

// HostSpec is what a node's certificates are made from.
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
}

// TunnelState says whether the hub reaches an enrolled machine.
type TunnelState string

// The states of a tunnel.
const (
	TunnelConnected    TunnelState = "Connected"
	TunnelDisconnected TunnelState = "Disconnected"
)

// HostStatus is what the cluster's keeper last saw of the node.
type HostStatus struct {
	// Tunnel is Connected or Disconnected. A sandbox has no tunnel.
	// +optional
	Tunnel TunnelState `json:"tunnel,omitempty"`
}

// HostList is a list of Hosts.
//
// +kubebuilder:object:root=true
type HostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Host `json:"items"`
}
