// Package nodeconfig describes one node to its agent.
package nodeconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"

	"raftup.dev/raftup/internal/state/spec"
)

// Format is the version of the stored form of Config.
const Format = 1

// Kind says what a node runs on.
type Kind string

// The kinds.
const (
	// Sandbox is a set of namespaces that the keeper has made for the node alone.
	Sandbox Kind = "sandbox"
	// Machine is an enrolled machine, which other programs share with the node.
	Machine Kind = "machine"
)

// Config is all that an agent is told. It is stored at nodefs.ConfigFile.
type Config struct {
	FormatVersion int `json:"formatVersion"`
	spec.Node
	Kind       Kind            `json:"kind"`
	Network    spec.Network    `json:"network"`
	Kubernetes spec.Kubernetes `json:"kubernetes"`
	// Replicated and Epoch are as in spec.Cluster.
	Replicated bool `json:"replicated,omitempty"`
	Epoch      int  `json:"epoch,omitempty"`
	// ControlPlanes and Registries are where the node can turn, the best first. Both change without a restart.
	ControlPlanes []netip.Addr `json:"controlPlanes"`
	Registries    []netip.Addr `json:"registries,omitempty"`
	// APINames are the names that the API server's certificate holds.
	APINames []string `json:"apiNames,omitempty"`
	NoProxy  bool     `json:"noProxy,omitempty"`
	// Policies has the agent enforce NetworkPolicies.
	Policies bool    `json:"policies,omitempty"`
	Tunnel   *Tunnel `json:"tunnel,omitempty"`
	// VolumeDirs are as in spec.Machine.
	VolumeDirs []string `json:"volumeDirs,omitempty"`
	// DropIns are the files of nodefs.DropInDir as they last worked. The machine fills them in itself.
	DropIns []DropIn `json:"dropIns,omitempty"`
}

// DropIn is a part of containerd's configuration.
type DropIn struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Stamp differs between two configurations unless a node would act alike on both. Labels, taints and mounts are the keeper's to apply.
func (c Config) Stamp() string {
	c.Labels, c.Taints, c.Mounts, c.Stopped, c.ControlPlanes, c.Registries = nil, nil, nil, false, nil, nil
	encoded, _ := json.Marshal(c) // It holds nothing that could fail.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// Tunnel is a machine's way into the cluster.
type Tunnel struct {
	// Hub has no key once the cluster is detached.
	Hub spec.Peer `json:"hub"`
	// LANAddress is set for a control plane, which serves the API there.
	LANAddress netip.Addr `json:"lanAddress,omitzero"`
	// KeepFirewall leaves it to the administrator to let the cluster's traffic through.
	KeepFirewall bool `json:"keepFirewall,omitempty"`
}

// OfSandbox returns the configuration of one of a cluster's sandboxes.
func OfSandbox(cluster *spec.Cluster, node spec.Node) Config {
	config := Config{
		FormatVersion: Format,
		Kind:          Sandbox,
		Node:          cluster.Effective(node),
		Network:       cluster.Network,
		Kubernetes:    cluster.Kubernetes,
		Replicated:    cluster.Replicated,
		NoProxy:       !cluster.Enabled(spec.KubeProxy),
		Policies:      cluster.EnforcesPolicies(),
	}
	for _, other := range cluster.ControlPlanes() {
		config.ControlPlanes = append(config.ControlPlanes, other.Address)
	}
	if !cluster.Detached {
		config.Registries = []netip.Addr{cluster.Network.Gateway()}
	}
	for _, machine := range cluster.ControlPlaneMachines() {
		config.Registries = append(config.Registries, machine.Address)
	}
	if node.Role == spec.ControlPlane {
		config.Epoch = cluster.Epoch
		config.APINames = append([]string{
			"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + cluster.Network.Domain,
			"localhost", "127.0.0.1", spec.HostName, cluster.API.Address.String(),
			node.Name, node.Address.String(), cluster.Network.APIService().String(),
		}, cluster.API.ExtraNames...)
		if cluster.LAN.APIAddress != "" {
			config.APINames = append(config.APINames, cluster.LAN.APIAddress)
		}
	} else {
		config.Kubernetes = spec.Kubernetes{FeatureGates: cluster.Kubernetes.FeatureGates, ProxyArgs: cluster.Kubernetes.ProxyArgs}
	}
	return config
}

// OfMachine returns the configuration of an enrolled machine, which reaches the whole cluster through the hub.
func OfMachine(cluster *spec.Cluster, machine spec.Machine, hubKey string) Config {
	config, network := OfSandbox(cluster, machine.Node), cluster.Network
	config.Node, config.Kind, config.VolumeDirs = machine.Effective(), Machine, machine.VolumeDirs
	config.Tunnel = &Tunnel{
		Hub:          spec.Peer{Key: hubKey, Endpoint: machine.HubEndpoint, Ranges: []netip.Prefix{network.Nodes, network.Pods, network.Services}, MTU: machine.MTU},
		KeepFirewall: machine.Firewall == spec.FirewallKeep,
	}
	if cluster.Detached {
		config.Tunnel.Hub.Key, config.Tunnel.Hub.Endpoint = "", netip.AddrPort{}
	}
	if machine.Role == spec.ControlPlane {
		config.Tunnel.LANAddress, config.APINames = machine.LANAddress, append(config.APINames, machine.LANAddress.String())
	}
	return config
}
