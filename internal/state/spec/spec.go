// Package spec describes a cluster: what the user asked for, and the
// addresses and ports that were chosen for it. It does no I/O.
package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// FormatVersion is the version of the stored form of Cluster.
const FormatVersion = 2

// Cluster is stored as cluster.json. Fields left at zero are chosen at create.
type Cluster struct {
	FormatVersion int       `json:"formatVersion"`
	Name          string    `json:"name"`
	ID            string    `json:"id"`
	Created       time.Time `json:"created"`
	// Release names the stored copy of the executable that the cluster runs.
	Release string `json:"release"`
	// KubernetesVersion is the newest that has written to etcd.
	KubernetesVersion string `json:"kubernetesVersion"`
	// KubernetesBuild is as in Software.
	KubernetesBuild string `json:"kubernetesBuild,omitempty"`
	// KubernetesPinned is set if the user chose the version, which an upgrade then leaves alone.
	KubernetesPinned bool `json:"kubernetesPinned,omitempty"`
	// Upgrading is set from an upgrade's first change until its last.
	Upgrading bool `json:"upgrading,omitempty"`
	// KindNames gives the context and the nodes the names that kind would.
	KindNames bool `json:"kindNames,omitempty"`
	// Complete is set when create has finished.
	Complete bool `json:"complete"`
	// Replicated is set for good once the cluster is to have a second control plane, or one on a machine.
	Replicated bool `json:"replicated,omitempty"`
	// Epoch rises each time that etcd begins again from one member or a backup. A member with another's data joins afresh.
	Epoch int `json:"epoch,omitempty"`
	// Detached is set once the cluster has no keeper and no sandboxes. Its control planes then hold this description.
	Detached bool `json:"detached,omitempty"`

	API     API     `json:"api"`
	Network Network `json:"network"`
	LAN     LAN     `json:"lan,omitzero"`
	Nodes   []Node  `json:"nodes"`
	// NodeDefaults applies to every node, those added later too.
	NodeDefaults NodeSettings `json:"nodeDefaults,omitzero"`

	// Machines are stored in their Hosts, and come from the last view of those.
	Machines []Machine `json:"-"`
	// TunnelPort is the host's UDP port on which the keeper listens while there are machines.
	TunnelPort uint16 `json:"tunnelPort,omitempty"`

	Ports []Port `json:"ports,omitempty"`
	// HostPorts are the ports on the host's loopback that pods may reach.
	HostPorts  []uint16   `json:"hostPorts,omitempty"`
	Registries []Registry `json:"registries,omitempty"`
	// LendLogins are the registries for which pods still get the creator's login once there are other users.
	LendLogins []string `json:"lendLogins,omitempty"`
	// RegistryPort, on the host's loopback, is where the cluster's own registry takes pushes. It is 0 for none.
	RegistryPort uint16 `json:"registryPort,omitempty"`

	Disabled   []Addon    `json:"disabled,omitempty"`
	Kubernetes Kubernetes `json:"kubernetes,omitzero"`

	// Kubeconfigs are the files that hold this cluster's entries.
	Kubeconfigs  []KubeconfigFile `json:"kubeconfigs,omitempty"`
	Autostart    bool             `json:"autostart,omitempty"`
	RemoveOnStop bool             `json:"removeOnStop,omitempty"`
	Monitor      bool             `json:"monitor,omitempty"`
}

// API is where the host reaches the API server.
type API struct {
	Address netip.Addr `json:"address,omitzero"`
	Port    uint16     `json:"port"`
	// ExtraNames are further DNS names or addresses for the serving certificate.
	ExtraNames []string `json:"extraNames,omitempty"`
	// Internal lets the pods of its user's clusters reach it, as HostName.
	Internal bool `json:"internal,omitempty"`
}

// KubeconfigFile is a file that is edited with its owner's rights.
type KubeconfigFile struct {
	Path string `json:"path"`
	UID  int    `json:"uid"`
	GID  int    `json:"gid"`
}

// Role is a node's job.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Node is one sandbox.
type Node struct {
	Name     string       `json:"name"`
	Role     Role         `json:"role"`
	Address  netip.Addr   `json:"address,omitzero"`
	PodRange netip.Prefix `json:"podRange,omitzero"`
	Stopped  bool         `json:"stopped,omitempty"`
	// Software is what the node should run. A sandbox has it only while an upgrade has yet to reach it.
	Software Software `json:"software,omitzero"`
	NodeSettings
}

// NodeSettings is what a user can choose for a node.
type NodeSettings struct {
	CPUs        *resource.Quantity `json:"cpus,omitempty"`
	Memory      *resource.Quantity `json:"memory,omitempty"`
	Labels      map[string]string  `json:"labels,omitempty"`
	Taints      []corev1.Taint     `json:"taints,omitempty"`
	Mounts      []Mount            `json:"mounts,omitempty"`
	KubeletArgs []string           `json:"kubeletArgs,omitempty"`
	// Devices are the host's CDI devices that a sandbox has.
	Devices []string `json:"devices,omitempty"`
}

// Mount shows a host file or folder inside a node.
type Mount struct {
	HostPath string `json:"hostPath"`
	NodePath string `json:"nodePath"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Bidirectional also shows the host what the node mounts there.
	Bidirectional bool `json:"bidirectional,omitempty"`
}

// Protocol is a transport protocol, as package net names it.
type Protocol string

// The protocols of published ports.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
)

// Port publishes a node's port on the host.
type Port struct {
	Address  netip.Addr `json:"address"`
	HostPort uint16     `json:"hostPort"`
	NodePort uint16     `json:"nodePort"`
	Protocol Protocol   `json:"protocol"`
	// Node is empty for the first control plane that is up.
	Node string `json:"node,omitempty"`
}

// Registry says how images of one registry are fetched.
type Registry struct {
	// Host is the registry as image names spell it, such as docker.io or localhost:5001.
	Host string `json:"host"`
	// Mirrors are http or https URLs, tried in order before Host.
	Mirrors []string `json:"mirrors,omitempty"`
	CAFile  string   `json:"caFile,omitempty"`
	// CA is the content of CAFile, for the control planes that are machines.
	CA        string `json:"ca,omitempty"`
	PlainHTTP bool   `json:"plainHTTP,omitempty"`
	// SkipVerify accepts any certificate.
	SkipVerify bool `json:"skipVerify,omitempty"`
}

// Kubernetes holds settings that pass through to upstream's programs.
// Arguments have the form --name=value and override raftup's own.
type Kubernetes struct {
	FeatureGates          map[string]bool `json:"featureGates,omitempty"`
	RuntimeConfig         map[string]bool `json:"runtimeConfig,omitempty"`
	EtcdArgs              []string        `json:"etcdArgs,omitempty"`
	APIServerArgs         []string        `json:"apiServerArgs,omitempty"`
	ControllerManagerArgs []string        `json:"controllerManagerArgs,omitempty"`
	SchedulerArgs         []string        `json:"schedulerArgs,omitempty"`
	ProxyArgs             []string        `json:"proxyArgs,omitempty"`
}

// Addon is a part of a cluster that can be turned off.
type Addon string

// The add-ons.
const (
	CoreDNS       Addon = "coredns"
	KubeProxy     Addon = "kube-proxy"
	LoadBalancer  Addon = "load-balancer"
	MetricsServer Addon = "metrics-server"
	NetworkPolicy Addon = "network-policy"
	Operator      Addon = "operator"
)

// DNSDeployment is the name of CoreDNS's Deployment in kube-system.
const DNSDeployment = "coredns"

// RootOnlyPolicy names the admission policy, and its binding, by which an ordinary user's cluster refuses what needs root.
const RootOnlyPolicy = "raftup-needs-root"

// Addons lists every add-on.
var Addons = []Addon{CoreDNS, KubeProxy, LoadBalancer, MetricsServer, NetworkPolicy, Operator}

// Enabled reports whether the cluster has the add-on.
func (c *Cluster) Enabled(addon Addon) bool { return !slices.Contains(c.Disabled, addon) }

// EnforcesPolicies is false beside another network plugin, whose job that is.
func (c *Cluster) EnforcesPolicies() bool { return c.Enabled(NetworkPolicy) && !c.Network.CustomCNI }

// Copy returns a description that shares nothing with this one.
func (c *Cluster) Copy() (*Cluster, error) {
	copied := new(Cluster)
	return copied, errors.Join(copyInto(copied, c), copyInto(&copied.Machines, &c.Machines))
}

func copyInto[T any](to, from *T) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// Alike reports whether two values would be stored alike.
func Alike[T any](one, other T) bool {
	first, firstErr := json.Marshal(one)
	second, secondErr := json.Marshal(other)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
