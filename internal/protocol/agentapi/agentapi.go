// Package agentapi holds the calls that the keeper and the control planes make to an agent, over TLS.
package agentapi

import (
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/spec"
)

// SyncImages makes the node hold exactly the images that the registry lists for it, and returns how each fared.
var SyncImages = rpc.Method[ImageSync, []image.Outcome]{Path: "/v1/images/sync"}

// ImageSync is the request of SyncImages.
type ImageSync struct {
	// Check names the images whose unpacked files are checked, and unpacked again if they are damaged.
	Check []digest.Digest `json:"check,omitempty"`
	// Offers are copies of another sandbox's layers, each after its parent. The node takes them in place of unpacking.
	Offers []image.Layer `json:"offers,omitempty"`
	// Copy has a control plane that is a machine bring its registry's copy of the loaded images up to date instead.
	Copy bool `json:"copy,omitempty"`
}

// ListLayers returns the sealed layers of the images with these digests, each after its parent, or with none those of all images.
var ListLayers = rpc.Method[[]digest.Digest, []image.Layer]{Path: "/v1/images/layers"}

// ImagePrograms returns those of the built-in images, packed with zstd, unless the node has the named architecture.
var ImagePrograms = rpc.Method[string, map[string][]byte]{Path: "/v1/images/programs"}

// Converge has a node run a configuration, and says at once how far it has come. A keeper makes
// this call to the agents of earlier releases too, so its fields may only be added to.
var Converge = rpc.Method[Order, Progress]{Path: "/v1/converge"}

// Order is the request of Converge.
type Order struct {
	// Config leaves the node on its release if it names none.
	Config nodeconfig.Config `json:"config"`
	// Attempt, unless the node has seen it, has it try again what has failed before.
	Attempt string `json:"attempt,omitempty"`
}

// Progress is the reply of Converge.
type Progress struct {
	// Done is true once the node runs the configuration. With a Failure, it has gone back to the one before.
	Done    bool   `json:"done"`
	Failure string `json:"failure,omitempty"`
	// Release is the one that the agent runs.
	Release string `json:"release"`
	// DeviceKinds are those of the node's CDI devices.
	DeviceKinds []string `json:"deviceKinds,omitempty"`
}

// Echo returns what it is sent.
var Echo = rpc.Method[[]byte, []byte]{Path: "/v1/tunnel/echo"}

// ProgramsPath is where the keeper's registry offers what nodefs.ProgramsDir holds on a node.
const ProgramsPath = "/raftup/v1/programs"

// ListContainers returns what containerd has of the kubelet's containers.
var ListContainers = rpc.Method[rpc.Nothing, []Container]{Path: "/v1/containers"}

// Container is one run of a pod's container.
type Container struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"name"`
	// Attempt counts the runs before this one.
	Attempt uint32 `json:"attempt"`
	Image   string `json:"image"`
	// State is created, running, exited or unknown.
	State   string    `json:"state"`
	Created time.Time `json:"created"`
}

// InspectDatabase is answered by the control plane's agent.
var InspectDatabase = rpc.Method[rpc.Nothing, Database]{Path: "/v1/database"}

// Database is how full etcd is.
type Database struct {
	// SizeBytes is what counts against the quota. It includes room that a defragmentation would give back.
	SizeBytes  int64 `json:"sizeBytes"`
	QuotaBytes int64 `json:"quotaBytes"`
	// Full is true while etcd refuses every write but a deletion.
	Full bool `json:"full,omitempty"`
	// Members is empty unless the cluster is replicated.
	Members []Member `json:"members,omitempty"`
}

// Crowded reports whether the database is so near its quota that it should be tidied.
func (d Database) Crowded() bool { return d.Full || d.SizeBytes > d.QuotaBytes/10*8 }

// Only a machine's agent answers these.
var (
	// SyncSite replaces the machine's peers other than the hub.
	SyncSite = rpc.Method[[]spec.Peer, rpc.Nothing]{Path: "/v1/tunnel/site"}
	// CheckDNS fails unless the kube-dns Service answers on the machine.
	CheckDNS = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/check-dns"}
	// ReadLog returns up to MaxLogPiece bytes of a program's log.
	ReadLog = rpc.Method[LogRequest, process.Piece]{Path: "/v1/logs/read"}
	// Inspect tells what the host can see for itself of a sandbox.
	Inspect = rpc.Method[rpc.Nothing, Report]{Path: "/v1/inspect"}
	// Slurm runs Slurm's commands on the machine.
	Slurm = rpc.Method[slurm.Order, slurm.Standing]{Path: "/v1/slurm"}
	// ReplaceUnnamed has the agent give up any certificates that do not name its node and key.
	ReplaceUnnamed = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/certificates/replace-unnamed"}
)

// Report is the reply of Inspect.
type Report struct {
	Software           spec.Software    `json:"software"`
	Programs           []process.Status `json:"programs"`
	CertificatesExpire time.Time        `json:"certificatesExpire"`
	// ServesAPI is set on a control plane whose API server is ready.
	ServesAPI bool `json:"servesAPI,omitempty"`
	// HasKeeper is set while a keeper is among its peers.
	HasKeeper bool `json:"hasKeeper,omitempty"`
	// Obstacle says why traffic does not flow.
	Obstacle string `json:"obstacle,omitempty"`
	// Failure says why the node does not match its Host.
	Failure string `json:"failure,omitempty"`
	// ReleasesRoom is the room in bytes for another release, if the agent can tell.
	ReleasesRoom *int64 `json:"releasesRoom,omitempty"`
}

// MaxLogPiece is how much of a log's end can be read.
const MaxLogPiece = 2 << 20

// LogRequest asks for what follows Offset in a log.
type LogRequest struct {
	Node    string `json:"node"`
	Program string `json:"program"`
	Offset  int64  `json:"offset"`
}
