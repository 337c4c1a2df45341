package database

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/etcddir"
)

// roll is the members as the quorum has them.
type roll struct {
	client
	*etcdserverpb.MemberListResponse
}

// callRoll asks the quorum. The caller closes the result.
func callRoll(ctx context.Context) (roll, error) {
	c, err := connect()
	if err != nil {
		return roll{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*askPatience)
	defer cancel()
	list, err := c.MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
	if err != nil {
		c.Close()
		return roll{}, fmt.Errorf("etcd has no quorum, or this member is not a part of it: %w", err)
	}
	return roll{c, list}, nil
}

func (m *Member) vouch(candidate agentapi.Candidate) error {
	note, err := dataDir.Note()
	if err != nil {
		return err
	}
	return m.mayJoin(candidate, note)
}

// mayJoin refuses to speak to a stranger, or for data that a restore has replaced.
func (m *Member) mayJoin(candidate agentapi.Candidate, note etcddir.Note) error {
	switch {
	case candidate.Name == m.Self.Name || candidate.Address == m.Self.Address || !slices.Contains(m.ControlPlanes(), candidate.Address):
		return fmt.Errorf("%s at %s is not among the other control planes", candidate.Name, candidate.Address)
	case candidate.Epoch != m.Self.Epoch || note.Epoch != m.Self.Epoch:
		return errors.New("one of the two has yet to take up a restore")
	}
	return nil
}

// Admit serves agentapi.AdmitMember. etcd takes one learner at a time, which has no say in the quorum.
func (m *Member) Admit(ctx context.Context, candidate agentapi.Candidate) (agentapi.Admission, error) {
	if err := m.vouch(candidate); err != nil {
		return agentapi.Admission{}, err
	}
	m.admitting.Lock()
	defer m.admitting.Unlock()
	r, err := callRoll(ctx)
	if err != nil {
		return agentapi.Admission{}, err
	}
	defer r.Close()
	if err := m.advertise(ctx, r.Header.MemberId); err != nil {
		return agentapi.Admission{}, err
	}
	for _, member := range r.Members {
		if !isOf(member, candidate) && !member.IsLearner {
			continue
		} else if !isOf(member, candidate) && !m.inTheWay.stalled(member.ID, m.answers(ctx, member, r.Header.ClusterId), time.Now()) {
			return agentapi.Admission{}, fmt.Errorf("%s is joining first", nameOf(member))
		}
		slog.Info("removing a member of etcd, to make way for a new one", "member", nameOf(member), "new", candidate.Name)
		if _, err := r.MemberRemove(ctx, &etcdserverpb.MemberRemoveRequest{ID: member.ID}); err != nil {
			return agentapi.Admission{}, fmt.Errorf("remove the old member %s: %w", nameOf(member), err)
		}
	}
	added, err := r.MemberAdd(ctx, &etcdserverpb.MemberAddRequest{PeerURLs: []string{etcdPeerURL(candidate)}, IsLearner: true})
	if err != nil {
		return agentapi.Admission{}, err
	}
	return agentapi.Admission{ID: added.Member.ID, Members: initialCluster(added.Members, added.Member.ID, candidate.Name)}, nil
}

// Confirm serves agentapi.ConfirmMember.
func (m *Member) Confirm(ctx context.Context, candidate agentapi.Candidate) (bool, error) {
	if err := m.vouch(candidate); err != nil {
		return false, err
	}
	r, err := callRoll(ctx)
	if err != nil {
		return false, err
	}
	defer r.Close()
	member := listed(r.Members, candidate)
	// It must be reachable from here too, or its vote would be missed at once.
	if member != nil && member.IsLearner && member.Name != "" && m.answers(ctx, member, r.Header.ClusterId) {
		// etcd refuses until it has caught up, and the candidate asks again.
		if _, err := r.MemberPromote(ctx, &etcdserverpb.MemberPromoteRequest{ID: member.ID}); err == nil {
			slog.Info("promoted a member of etcd", "member", candidate.Name)
		}
	}
	return member != nil, nil
}
