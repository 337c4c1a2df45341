// Package cni writes the configuration of the built-in pod network.
package cni

import (
	"encoding/json"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/network/policy/gate"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// The plugins' own types are in their main packages, which cannot be imported.
type (
	list struct {
		Version string   `json:"cniVersion"`
		Name    string   `json:"name"`
		Plugins []plugin `json:"plugins"`
	}
	plugin struct {
		Type         string            `json:"type"`
		MTU          int               `json:"mtu,omitempty"`
		IPAM         *ipam             `json:"ipam,omitempty"`
		Sysctl       map[string]string `json:"sysctl,omitempty"`
		Backend      string            `json:"backend,omitempty"`
		Capabilities map[string]bool   `json:"capabilities,omitempty"`
		Socket       string            `json:"socket,omitempty"`
	}
	ipam struct {
		Type    string       `json:"type"`
		Subnet  netip.Prefix `json:"subnet"`
		Routes  []route      `json:"routes"`
		DataDir string       `json:"dataDir"`
	}
	route struct {
		Destination netip.Prefix `json:"dst"`
		Table       int          `json:"table,omitempty"`
	}
)

// Config returns a node's conflist. Address leases are kept in stateDir.
//
// It uses ptp because the bridge plugin needs br_netfilter, which changes how the
// host filters its own bridges.
func Config(network spec.Network, podRange netip.Prefix, stateDir string, policies bool) ([]byte, error) {
	if !network.Pods.Contains(podRange.Addr()) || podRange.Bits() < network.Pods.Bits() {
		return nil, fmt.Errorf("the node's pod range %s is outside the cluster's, %s", podRange, network.Pods)
	}
	config := list{
		Version: "1.0.0",
		Name:    "raftup",
		Plugins: []plugin{
			{Type: "ptp", MTU: spec.PodMTU, IPAM: &ipam{
				Type:    "host-local",
				Subnet:  podRange,
				DataDir: stateDir,
				Routes: []route{
					{Destination: netip.PrefixFrom(netip.IPv4Unspecified(), 0)},
					// Outranks the pod's loopback route, so that kube-proxy sees these packets.
					{Destination: spec.LoadBalancerRange(), Table: unix.RT_TABLE_LOCAL},
				},
			}},
			// A load balancer's answers come from a loopback address, which Linux would drop.
			{Type: "tuning", Sysctl: map[string]string{"net.ipv4.conf.IFNAME.route_localnet": "1"}},
			{Type: "portmap", Backend: "nftables", Capabilities: map[string]bool{"portMappings": true}},
		},
	}
	if policies {
		config.Plugins = append(config.Plugins, plugin{Type: gate.Plugin, Socket: nodefs.PolicySocket})
	}
	return json.MarshalIndent(config, "", "  ")
}
