package agentapi

import "raftup.dev/raftup/internal/base/rpc"

// Only a control plane's agent answers these.
var (
	// ListMembers tells how etcd's members stand, as this one sees them.
	ListMembers = rpc.Method[rpc.Nothing, []Member]{Path: "/v1/members"}
	// RemoveMember takes the named node out of etcd, unless that would cost the quorum. One that is no member is no error.
	RemoveMember = rpc.Method[string, rpc.Nothing]{Path: "/v1/members/remove"}
)

// Member is one of etcd's.
type Member struct {
	Name string `json:"name"`
	// Learner is set until it has caught up, and may vote.
	Learner bool `json:"learner,omitempty"`
	Healthy bool `json:"healthy"`
	Leader  bool `json:"leader,omitempty"`
}
