package agentapi

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/base/rpc"
)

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

// Votes reports whether the named member counts towards the quorum now.
func Votes(members []Member, name string) bool {
	return slices.ContainsFunc(members, func(member Member) bool { return member.Name == name && member.Healthy && !member.Learner })
}

// CheckRemoval fails unless most of the voters that stay are healthy.
func CheckRemoval(members []Member, name string) error {
	var staying int
	var down []string
	for _, member := range members {
		if member.Name == name && member.Learner {
			return nil
		} else if member.Name == name || member.Learner {
			continue
		}
		if staying++; !member.Healthy {
			down = append(down, member.Name)
		}
	}
	if staying == 0 {
		return fmt.Errorf("%s is etcd's only voting member: add another control plane first", name)
	} else if staying-len(down) <= staying/2 {
		return fmt.Errorf("without %s, etcd would lose its quorum, since %s does not answer: bring that back or remove it first", name, strings.Join(down, " and "))
	}
	return nil
}

// The control planes' agents make these calls to each other.
var (
	// AdmitMember adds the caller to etcd as a learner, in place of any member of its name or address.
	AdmitMember = rpc.Method[Candidate, Admission]{Path: "/v1/members/admit"}
	// ConfirmMember tells whether the quorum lists the caller, and promotes it if it is a learner that has caught up.
	ConfirmMember = rpc.Method[Candidate, bool]{Path: "/v1/members/confirm"}
	// AskEpoch returns the epoch that the agent runs in. It needs no quorum.
	AskEpoch = rpc.Method[rpc.Nothing, int]{Path: "/v1/members/epoch"}
	// Resign has etcd's leader hand over to another member.
	Resign = rpc.Method[rpc.Nothing, rpc.Nothing]{Path: "/v1/members/resign"}
)

// Candidate is a control plane that is a member, or wants to be.
type Candidate struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	Epoch   int        `json:"epoch"`
	// ID is etcd's, or 0 if it is not known.
	ID uint64 `json:"id,string"`
}

// Admission is what a new member starts with.
type Admission struct {
	ID uint64 `json:"id,string"`
	// Members has the form of etcd's --initial-cluster.
	Members string `json:"members"`
}
