// Package keeperapi holds the calls that commands make to a cluster: to its keeper, over a Unix socket,
// or to a control plane, over TLS, once there is no keeper.
package keeperapi

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// The calls. A keeper has its callers' executable. A control plane is also called by the `upgrade`
// of a later release, and by `connect`, so what those use may only be added to.
var (
	// Apply makes a description true and stores it, or else leaves the one before. It returns once
	// the nodes that it stops have stopped, and those that it changes and can reach run with the change.
	Apply = rpc.Method[Change, Applied]{Path: "/apply"}
	// SetUsers returns once the API servers go by a list of users.
	SetUsers = rpc.Method[UsersChange, rpc.Nothing]{Path: "/set-users"}
	// Describe returns what is stored.
	Describe = rpc.Method[rpc.Nothing, record.Record]{Path: "/describe"}
	// Issue makes a person's credential.
	Issue = rpc.Method[identity.Grant, kubeconfig.Entry]{Path: "/issue"}
	// Keys returns what a new control plane needs.
	Keys = rpc.Method[rpc.Nothing, identity.Files]{Path: "/keys"}
	// ListMembers is passed on to a control plane's agent.
	ListMembers = rpc.Method[rpc.Nothing, []agentapi.Member]{Path: "/list-members"}
	// RemoveMember is passed on to the agent of another control plane than the named one.
	RemoveMember = rpc.Method[string, rpc.Nothing]{Path: "/remove-member"}
	// CheckMachineDNS is CheckDNS for a machine.
	CheckMachineDNS = rpc.Method[string, rpc.Nothing]{Path: "/check-machine-dns"}
	// InspectMachine is passed on to the named machine's agent.
	InspectMachine = rpc.Method[string, agentapi.Report]{Path: "/inspect-machine"}
	// Slurm is passed on to a machine's agent.
	Slurm = rpc.Method[MachineSlurm, slurm.Standing]{Path: "/slurm"}
	// RevokeSandbox returns once nothing accepts the certificates of the named sandbox, which has stopped for good.
	RevokeSandbox = rpc.Method[string, rpc.Nothing]{Path: "/revoke-sandbox"}
	// AwaitNodes waits until sandboxes have reported to the API server since they started.
	AwaitNodes = rpc.Method[NodeGoal, Progress]{Path: "/await-nodes"}
	// CheckDNS fails unless the kube-dns Service answers on the named sandbox.
	CheckDNS = rpc.Method[string, rpc.Nothing]{Path: "/check-dns"}
	// CheckMachine fails unless full-sized packets reach the named machine's agent and come back.
	CheckMachine = rpc.Method[string, rpc.Nothing]{Path: "/check-machine"}
	// SyncImages is passed on to the named node's agent.
	SyncImages = rpc.Method[NodeImageSync, []image.Outcome]{Path: "/sync-images"}
	// ShareLayers puts copies of one sandbox's layers into another that lacks them, and returns them as offers for SyncImages.
	ShareLayers = rpc.Method[LayerShare, []image.Layer]{Path: "/share-layers"}
	// InspectDatabase is passed on to the control plane's agent.
	InspectDatabase = rpc.Method[rpc.Nothing, agentapi.Database]{Path: "/inspect-database"}
	// Remount makes running sandboxes match the description at some paths.
	Remount = rpc.Method[spec.MountChange, rpc.Nothing]{Path: "/remount"}
	// ListContainers is passed on to the named node's agent.
	ListContainers = rpc.Method[string, []agentapi.Container]{Path: "/list-containers"}
	// OpenHostPorts has the keeper look again at which clusters offer their API to its pods.
	OpenHostPorts = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/open-host-ports"}
	// BeginPause readies the cluster to be frozen for any length of time, and marks it as paused. The caller replaces the keeper.
	BeginPause = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/begin-pause"}
	// ReadLog is passed on to a machine's agent.
	ReadLog = rpc.Method[agentapi.LogRequest, process.Piece]{Path: "/read-log"}
)

// Only a control plane answers these.
var (
	// TakeOver ends the keeper's say, provided that the record has reached the given serial.
	TakeOver = rpc.Method[int64, rpc.Nothing]{Path: "/take-over"}
	// InspectData says what its member of etcd has.
	InspectData = rpc.Method[rpc.Nothing, Data]{Path: "/inspect-data"}
	// Remind gives it a record that it may have missed.
	Remind = rpc.Method[record.Record, rpc.Nothing]{Path: "/remind"}
	// BeginEpoch has it start again in a later epoch.
	BeginEpoch = rpc.Method[Beginning, rpc.Nothing]{Path: "/begin-epoch"}
	// AnswerProbes has the tunnel's port answer a new machine's probes, until its caller hangs up.
	AnswerProbes = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/answer-probes"}
	// Probe measures the path to a new machine.
	Probe = rpc.Method[netip.Addr, tunnel.Path]{Path: "/probe"}
)

// Data is the reply of InspectData.
type Data struct {
	// Epoch is the one that the agent runs in. Kept is set if the member has data of it, and Quorum if it has a leader too.
	Epoch  int           `json:"epoch"`
	Kept   bool          `json:"kept"`
	Quorum bool          `json:"quorum"`
	Record record.Record `json:"record"`
}

// Beginning is the request of BeginEpoch.
type Beginning struct {
	Epoch int `json:"epoch"`
	// Survivor has it begin alone from its own data. Otherwise it waits to join whoever has begun.
	Survivor bool `json:"survivor,omitempty"`
}

// UsersChange is the request of SetUsers.
type UsersChange struct {
	Before identity.Users `json:"before"`
	After  identity.Users `json:"after"`
	// Cut ends the API's connections afterwards.
	Cut bool `json:"cut,omitempty"`
}

// Change is the request of Apply. It names only the machines that differ, since the others' Hosts may have been edited meanwhile.
type Change struct {
	Cluster *spec.Cluster `json:"cluster"`
	// Put has no addresses for a machine that is new.
	Put    []spec.Machine `json:"put,omitempty"`
	Forget []string       `json:"forget,omitempty"`
	// Base is SettingsOf the description that the command began with.
	Base string `json:"base,omitempty"`
	// Attempt stays the same when the call is repeated, and By for all the commands of one computer.
	Attempt string `json:"attempt,omitempty"`
	By      string `json:"by,omitempty"`
}

// Applied is the reply of Apply.
type Applied struct {
	// Put is that of the Change, with the addresses filled in.
	Put []spec.Machine `json:"put,omitempty"`
}

// SettingsOf differs between two descriptions unless they are the same but for their machines.
func SettingsOf(cluster *spec.Cluster) string {
	description := record.Record{}.With(cluster).Description
	description.Name = ""                   // Each computer has its own.
	encoded, _ := json.Marshal(description) // It holds nothing that could fail.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// ChangeBetween returns what turns one description into another.
func ChangeBetween(before, after *spec.Cluster) Change {
	change := Change{Cluster: after, Base: SettingsOf(before), Attempt: rand.Text()}
	for _, machine := range after.Machines {
		if !spec.Alike(before.Machine(machine.Name), &machine) {
			machine.HostProblem = ""
			change.Put = append(change.Put, machine)
		}
	}
	for _, machine := range before.Machines {
		if after.Machine(machine.Name) == nil {
			change.Forget = append(change.Forget, machine.Name)
		}
	}
	return change
}

// Over returns the description that the change makes of a cluster with those machines.
func (c Change) Over(machines []spec.Machine) *spec.Cluster {
	wanted := *c.Cluster
	wanted.Machines = slices.DeleteFunc(slices.Clone(machines), func(machine spec.Machine) bool { return slices.Contains(c.Forget, machine.Name) })
	for _, machine := range c.Put {
		if known := wanted.Machine(machine.Name); known != nil {
			*known = machine
		} else {
			wanted.Machines = append(wanted.Machines, machine)
		}
	}
	return &wanted
}

// MachineSlurm is the request of Slurm.
type MachineSlurm struct {
	Machine string      `json:"machine"`
	Order   slurm.Order `json:"order"`
}

// NodeImageSync is the request of SyncImages.
type NodeImageSync struct {
	Node string `json:"node"`
	agentapi.ImageSync
}

// LayerShare is the request of ShareLayers.
type LayerShare struct {
	From   string          `json:"from"`
	To     string          `json:"to"`
	Images []digest.Digest `json:"images"`
}

// NodeGoal says what AwaitNodes waits for.
type NodeGoal struct {
	Names []string `json:"names"`
	// Ready also demands that they can take pods.
	Ready bool `json:"ready"`
}

// AnswerWithin is how long a call waits before it reports its Progress, after which it can be made again.
const AnswerWithin = 500 * time.Millisecond

// Progress is how far a wait has come.
type Progress struct {
	// Obstacles is empty once the wait is over.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
}

// Obstacle is one thing that is still waited for.
type Obstacle struct {
	Problem string `json:"problem"`
	// Suspect is the program whose log should explain it.
	Suspect process.Record `json:"suspect"`
}
