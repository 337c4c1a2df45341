package database

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/etcddir"
)

const (
	// unlistedPatience outlasts the time between a control plane's leaving etcd and its leaving the cluster.
	unlistedPatience = time.Minute
	// A learner makes way for the next once it has been silent, or has failed to catch up, for so long.
	silentLearnerPatience = 20 * time.Second
	slowLearnerPatience   = 5 * time.Minute
)

// beginning is how a member starts.
type beginning int

const (
	resume beginning = iota
	found
	join
)

// beginningOf never founds for want of data alone. unlisted is set once the quorum has disowned the data.
func beginningOf(note etcddir.Note, hasData bool, epoch int, unlisted bool) beginning {
	switch {
	case note.Epoch != epoch || unlisted:
		return join
	case hasData:
		return resume
	case note.Founding.Members != "":
		return found
	}
	return join
}

// isOf goes by the address too, since a member has no name until it has started.
func isOf(member *etcdserverpb.Member, node agentapi.Candidate) bool {
	return member.Name != "" && member.Name == node.Name || node.Address.IsValid() && slices.Contains(member.PeerURLs, etcdPeerURL(node))
}

func etcdPeerURL(node agentapi.Candidate) string { return etcddir.PeerURL(node.Address) }

// listed finds the very member that a node's data belongs to, or returns nil.
func listed(members []*etcdserverpb.Member, node agentapi.Candidate) *etcdserverpb.Member {
	for _, member := range members {
		if member.ID == node.ID || node.ID == 0 && isOf(member, node) {
			return member
		}
	}
	return nil
}

// doubt is since when the quorum has not listed a member.
type doubt struct {
	id    uint64
	since time.Time
}

// confirmed notes one more answer of the quorum, and reports whether the member is out for good.
func (d *doubt) confirmed(id uint64, isListed bool, now time.Time) bool {
	if isListed {
		*d = doubt{}
		return false
	} else if d.id != id || d.since.IsZero() {
		*d = doubt{id, now}
	}
	return now.Sub(d.since) > unlistedPatience
}

// learner is the last one that has stood in a candidate's way.
type learner struct {
	id          uint64
	seen, heard time.Time
}

// stalled notes one more sighting, and reports whether the learner has had its time.
func (l *learner) stalled(id uint64, answers bool, now time.Time) bool {
	if l.id != id {
		*l = learner{id: id, seen: now, heard: now}
	} else if answers {
		l.heard = now
	}
	return now.Sub(l.heard) > silentLearnerPatience || now.Sub(l.seen) > slowLearnerPatience
}

// initialCluster lists the members for a new one, which finds itself by its name.
func initialCluster(members []*etcdserverpb.Member, id uint64, name string) string {
	var entries []string
	for _, member := range members {
		called := cmp.Or(member.Name, fmt.Sprintf("%x", member.ID))
		if member.ID == id {
			called = name
		}
		for _, url := range member.PeerURLs {
			entries = append(entries, called+"="+url)
		}
	}
	return strings.Join(entries, ",")
}
