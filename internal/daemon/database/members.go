package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
)

// settlePatience outlasts the five seconds for which etcd wants its members connected before it lets one go.
const settlePatience = 15 * time.Second

// List needs no quorum.
func (m *Member) List(ctx context.Context) ([]agentapi.Member, error) {
	c, err := connect()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	asking, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	list, listErr := c.MemberList(asking, new(etcdserverpb.MemberListRequest))
	status, err := c.Status(asking, new(etcdserverpb.StatusRequest))
	if err := cmp.Or(listErr, err); err != nil {
		return nil, fmt.Errorf("etcd does not answer on %s: %w", m.Self.Name, err)
	}
	members := m.describe(ctx, list, status.Leader)
	slices.SortFunc(members, func(one, other agentapi.Member) int { return strings.Compare(one.Name, other.Name) })
	return members, nil
}

// describe keeps the list's order.
func (m *Member) describe(ctx context.Context, list *etcdserverpb.MemberListResponse, leader uint64) []agentapi.Member {
	members := make([]agentapi.Member, len(list.Members))
	var asking sync.WaitGroup
	for i, member := range list.Members {
		asking.Go(func() {
			healthy := member.ID == list.Header.MemberId || m.answers(ctx, member, list.Header.ClusterId)
			members[i] = agentapi.Member{Name: nameOf(member), Learner: member.IsLearner, Healthy: healthy, Leader: member.ID == leader}
		})
	}
	asking.Wait()
	return members
}

func nameOf(member *etcdserverpb.Member) string {
	return cmp.Or(member.Name, addressOf(member).String())
}

func addressOf(member *etcdserverpb.Member) netip.Addr {
	address, _ := netip.ParseAddrPort(strings.TrimPrefix(strings.Join(member.PeerURLs, ""), "https://")) // A lone member has none.
	return address.Addr()
}

// answers reports whether a member of this cluster serves at that one's peer port.
func (m *Member) answers(ctx context.Context, member *etcdserverpb.Member, cluster uint64) bool {
	transport, err := m.Peers()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.Join(member.PeerURLs, "")+"/members", nil)
	if err != nil {
		return false
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.Header.Get("X-Etcd-Cluster-ID") == fmt.Sprintf("%x", cluster)
}

// Remove takes a node out of etcd. Its address, which may be missing, finds a learner that has never started.
func (m *Member) Remove(ctx context.Context, node agentapi.Candidate) error {
	for began := time.Now(); ; {
		err := m.remove(ctx, node)
		if !errors.Is(err, errUnsettled) || time.Since(began) > settlePatience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryInterval):
		}
	}
}

var errUnsettled = errors.New("etcd's members have not been in touch for long enough, so try again")

func (m *Member) remove(ctx context.Context, node agentapi.Candidate) error {
	r, err := callRoll(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	member := listed(r.Members, node)
	if member == nil {
		return nil
	}
	if err := agentapi.CheckRemoval(m.describe(ctx, r.MemberListResponse, 0), nameOf(member)); err != nil {
		return &rpc.Error{Status: http.StatusConflict, Message: err.Error()}
	}
	// If handing over fails, the others hold an election.
	if status, _ := ownStatus(ctx); member.ID == r.Header.MemberId {
		_ = m.Resign(ctx)
	} else if status.GetLeader() == member.ID {
		_, _ = ask(ctx, m, addressOf(member), agentapi.Resign, rpc.Nothing{})
	}
	_, err = r.MemberRemove(ctx, &etcdserverpb.MemberRemoveRequest{ID: member.ID})
	if errors.Is(rpctypes.Error(err), rpctypes.ErrUnhealthy) {
		return errUnsettled
	}
	return err
}

// Leave ends the node's etcd. A member that votes is taken out first, or the others might be left without a quorum.
func (m *Member) Leave(ctx context.Context) error {
	etcd := nodefs.Self.Program(nodefs.Etcd)
	if !etcd.Running() {
		return nil
	}
	status, _ := ownStatus(ctx) // Whether it is a member is then not known, so its data stays in place.
	if votes(status) {
		if err := m.Remove(ctx, m.Self); err != nil {
			return err
		}
	}
	if err := etcd.Stop(ctx, syscall.SIGKILL); err != nil || !votes(status) && !status.GetIsLearner() {
		return err
	}
	// With that data, etcd would fail at the node's next promotion.
	_, err := dataDir.SetAside(time.Now())
	return err
}

// Resign does nothing unless the node's member is the leader.
func (m *Member) Resign(ctx context.Context) error {
	status, err := ownStatus(ctx)
	if err != nil || status.Leader != status.Header.MemberId {
		return err
	}
	r, err := callRoll(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	for _, member := range r.Members {
		if member.ID != status.Leader && !member.IsLearner && m.answers(ctx, member, r.Header.ClusterId) {
			_, err := r.MoveLeader(ctx, &etcdserverpb.MoveLeaderRequest{TargetID: member.ID})
			return err
		}
	}
	return errors.New("no other member can lead")
}
