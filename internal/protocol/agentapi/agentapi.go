// Package agentapi holds the calls that the keeper makes to an agent, over TLS.
package agentapi

import (
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/spec"
)

// SyncImages makes the node hold exactly the images that the registry lists for it, and returns how each fared.
var SyncImages = rpc.Method[rpc.Nothing, []image.Outcome]{Path: "/v1/images/sync"}

// Only a machine's agent answers these.
var (
	// SyncSite replaces the machine's peers other than the hub.
	SyncSite = rpc.Method[[]spec.Peer, rpc.Nothing]{Path: "/v1/tunnel/site"}
	// Echo returns what it is sent.
	Echo = rpc.Method[[]byte, []byte]{Path: "/v1/tunnel/echo"}
	// CheckDNS fails unless the kube-dns Service answers on the machine.
	CheckDNS = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/check-dns"}
	// ReadLog returns up to MaxLogPiece bytes of a program's log.
	ReadLog = rpc.Method[LogRequest, process.Piece]{Path: "/v1/logs/read"}
	// ReplaceUnnamed has the agent give up any certificates that do not name its node and key.
	ReplaceUnnamed = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/certificates/replace-unnamed"}
)

// MaxLogPiece is how much of a log's end can be read.
const MaxLogPiece = 2 << 20

// LogRequest asks for what follows Offset in a log.
type LogRequest struct {
	Node    string `json:"node"`
	Program string `json:"program"`
	Offset  int64  `json:"offset"`
}
