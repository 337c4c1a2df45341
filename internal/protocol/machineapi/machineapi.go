// Package machineapi holds the calls that enroll and unenroll make to a machine, over SSH.
package machineapi

import (
	"net/netip"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/spec"
)

// The calls.
var (
	// Checksum returns the SHA-256 of the executable that answers.
	Checksum = Method[rpc.Nothing, string]{"checksum"}
	// Clock returns the machine's time.
	Clock = Method[rpc.Nothing, time.Time]{"clock"}
	// Examine changes nothing. From then until Install, the tunnel's port answers probes.
	Examine = Method[Inquiry, Facts]{"examine"}
	// MakeKeys returns the machine's keys, and makes those that are missing.
	MakeKeys = Method[rpc.Nothing, Keys]{"make-keys"}
	// Helper returns one of the small programs inside the executable, packed with zstd.
	Helper = Method[string, []byte]{"helper"}
	// Install makes the machine a node, and returns what had to change.
	Install = Method[Installation, []string]{"install"}
	// Trouble says which of the node's programs keeps crashing or is down, if any.
	Trouble = Method[rpc.Nothing, Diagnosis]{"trouble"}
	// EndPods begins to end the node's pods, and is called until they are done. The
	// node runs on if the session ends without Uninstall.
	EndPods = Method[PodOrder, PodsLeft]{"end-pods"}
	// Uninstall undoes Install and MakeKeys, and returns the paths that it kept.
	Uninstall = Method[Removal, []string]{"uninstall"}
)

// Inquiry describes the cluster that a machine is examined for.
type Inquiry struct {
	ClusterID string            `json:"clusterID"`
	Network   spec.Network      `json:"network"`
	Token     tunnel.Token      `json:"token"`
	HubToken  tunnel.Token      `json:"hubToken"`
	Firewall  spec.FirewallMode `json:"firewall,omitempty"`
	// HubEndpoints are where the hub may be, the likeliest first.
	HubEndpoints []netip.AddrPort `json:"hubEndpoints"`
}

// Facts is what Examine found.
type Facts struct {
	Hostname  string            `json:"hostname"`
	Addresses []netip.Prefix    `json:"addresses"`
	Findings  []checkup.Finding `json:"findings"`
	ToHub     tunnel.Path       `json:"toHub"`
	Systemd   bool              `json:"systemd"`
	// Installed is true if the machine was made a node of this cluster before.
	Installed bool `json:"installed"`
	// Keys is empty if it has none yet.
	Keys Keys `json:"keys"`
}

// Keys are the public halves of a machine's keys.
type Keys struct {
	Node   string `json:"node"`
	Tunnel string `json:"tunnel"`
}

// Installation is all that a machine needs to be a node. Only a control plane's holds secrets.
type Installation struct {
	ClusterID   string            `json:"clusterID"`
	ClusterName string            `json:"clusterName"`
	Node        nodeconfig.Config `json:"node"`
	Authority   []byte            `json:"authority"`
	// Peers let it reach the control planes, which keep the list from then on.
	Peers       []spec.Peer    `json:"peers,omitempty"`
	ClusterKeys identity.Files `json:"clusterKeys,omitempty"`
	DryRun      bool           `json:"dryRun"`
}

// IntroduceCommand is the hidden subcommand of `raftup machine` that prints an Introduction.
const IntroduceCommand = "introduce"

// Introduction lets a computer manage the cluster of a control plane. Any release may read it, so it may only be added to.
type Introduction struct {
	Node   string           `json:"node"`
	Record record.Record    `json:"record"`
	Admin  kubeconfig.Entry `json:"admin"`
}

// Diagnosis is empty while every program runs.
type Diagnosis struct {
	// Program is the first that does not.
	Program string `json:"program,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Lasting is true if waiting will not help.
	Lasting bool `json:"lasting,omitempty"`
}

// PodOrder says how EndPods goes on.
type PodOrder struct {
	// TunnelKey is as in Removal.
	TunnelKey string `json:"tunnelKey,omitempty"`
	// Kill cuts the grace periods short.
	Kill bool `json:"kill,omitempty"`
}

// PodsLeft is how far EndPods has come.
type PodsLeft struct {
	Pods []podwatch.Pod `json:"pods,omitempty"`
	Done bool           `json:"done"`
}

// Removal says what Uninstall removes.
type Removal struct {
	// TunnelKey, if given, must be the machine's, so that a name that now leads to another node harms nothing.
	TunnelKey      string `json:"tunnelKey,omitempty"`
	DeleteVolumes  bool   `json:"deleteVolumes"`
	KeepExecutable bool   `json:"keepExecutable"`
}

// StagingPrefix begins the folder that holds an uploaded executable while its session lasts.
const StagingPrefix = "/opt/.raftup-upload-"
