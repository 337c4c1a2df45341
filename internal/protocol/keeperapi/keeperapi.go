// Package keeperapi holds the calls that commands make to a cluster's keeper, over its Unix socket.
package keeperapi

import (
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/spec"
)

// The calls. Both sides are the same executable, so they can change freely.
var (
	// Apply makes a description true and stores it. It returns once the nodes that it stops have stopped.
	Apply = rpc.Method[*spec.Cluster, rpc.Nothing]{Path: "/apply"}
	// RevokeSandbox returns once nothing accepts the certificates of the named sandbox, which has stopped for good.
	RevokeSandbox = rpc.Method[string, rpc.Nothing]{Path: "/revoke-sandbox"}
	// AwaitAddons waits until the add-ons of the cluster's release are installed.
	AwaitAddons = rpc.Method[rpc.Nothing, Progress]{Path: "/await-addons"}
	// AwaitNodes waits until sandboxes have reported to the API server since they started.
	AwaitNodes = rpc.Method[NodeGoal, Progress]{Path: "/await-nodes"}
	// CheckDNS fails unless the kube-dns Service answers on the named node.
	CheckDNS = rpc.Method[string, rpc.Nothing]{Path: "/check-dns"}
	// CheckMachine fails unless full-sized packets reach the named machine's agent and come back.
	CheckMachine = rpc.Method[string, rpc.Nothing]{Path: "/check-machine"}
	// SyncImages is passed on to the named node's agent.
	SyncImages = rpc.Method[NodeImageSync, []image.Outcome]{Path: "/sync-images"}
	// InspectDatabase is passed on to the control plane's agent.
	InspectDatabase = rpc.Method[rpc.Nothing, agentapi.Database]{Path: "/inspect-database"}
	// Remount makes running sandboxes match the description at some paths.
	Remount = rpc.Method[spec.MountChange, rpc.Nothing]{Path: "/remount"}
	// ListContainers is passed on to the named node's agent.
	ListContainers = rpc.Method[string, []agentapi.Container]{Path: "/list-containers"}
	// OpenHostPorts has the keeper look again at which clusters offer their API to its pods.
	OpenHostPorts = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/open-host-ports"}
	// ReadLog is passed on to a machine's agent.
	ReadLog = rpc.Method[agentapi.LogRequest, process.Piece]{Path: "/read-log"}
)

// NodeImageSync is the request of SyncImages.
type NodeImageSync struct {
	Node string `json:"node"`
	agentapi.ImageSync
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
