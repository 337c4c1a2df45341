package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	dataDir = etcddir.Dir(nodefs.EtcdDir)
	// askPatience bounds a question to one member, and agentPatience a call that has another agent ask several.
	askPatience   = 2 * time.Second
	agentPatience = 8 * time.Second
	retryInterval = 500 * time.Millisecond
)

// Member is a control plane's part in a replicated etcd.
type Member struct {
	// Self has no ID.
	Self          agentapi.Candidate
	ControlPlanes func() []netip.Addr
	// MayBeBehind is set until the others have shown that no epoch has begun while this one was away.
	MayBeBehind bool
	// Agent reaches another control plane's agent, and Peers the peer ports.
	Agent func(netip.Addr) (rpc.Peer, error)
	Peers func() (*http.Transport, error)

	// unlisted is set from when the quorum has disowned the data until the node has joined again.
	unlisted atomic.Bool
	// noting is held while the data folder changes hands.
	noting sync.Mutex
	// admitting guards inTheWay.
	admitting sync.Mutex
	inTheWay  learner
}

// Prepare waits until etcd may start, and returns further arguments for this run. With afresh, it starts with none of what it had.
func (m *Member) Prepare(ctx context.Context) (args []string, afresh bool, err error) {
	m.noting.Lock()
	defer m.noting.Unlock()
	note, err := dataDir.Note()
	if err != nil {
		return nil, false, err
	}
	switch beginningOf(note, dataDir.HasData(), m.Self.Epoch, m.unlisted.Load()) {
	case resume:
		return nil, false, m.awaitNoLaterEpoch(ctx)
	case found:
		return []string{"--initial-cluster-state=new", "--initial-cluster=" + note.Founding.Members, "--initial-cluster-token=" + note.Founding.Token}, false, nil
	case join:
	}
	// The data stays where it is until there is a cluster to join.
	admission, err := m.awaitAdmission(ctx)
	if err != nil {
		return nil, false, err
	}
	if aside, err := dataDir.SetAside(time.Now()); err != nil {
		return nil, false, err
	} else if aside != "" {
		slog.Warn("set etcd's data aside, since it is not the cluster's any more", "folder", aside)
	}
	if err := dataDir.Save(etcddir.Note{Epoch: m.Self.Epoch, Member: admission.ID}); err != nil {
		return nil, false, err
	}
	m.unlisted.Store(false)
	slog.Info("joining etcd as a learner", "members", admission.Members)
	return []string{"--initial-cluster=" + admission.Members}, true, nil
}

func (m *Member) awaitAdmission(ctx context.Context) (agentapi.Admission, error) {
	var told time.Time
	for {
		admission, err := askOthers(ctx, m, agentapi.AdmitMember, m.Self)
		if err == nil {
			return admission, nil
		} else if time.Since(told) > 15*time.Second {
			told = time.Now()
			slog.Info("waiting to join etcd", "cause", err)
		}
		select {
		case <-ctx.Done():
			return admission, context.Cause(ctx)
		case <-time.After(retryInterval):
		}
	}
}

// askOthers returns the first reply.
func askOthers[Reply any](ctx context.Context, m *Member, method rpc.Method[agentapi.Candidate, Reply], self agentapi.Candidate) (reply Reply, err error) {
	var failures []error
	for _, address := range m.ControlPlanes() {
		if address == m.Self.Address {
			continue
		}
		if reply, err = ask(ctx, m, address, method, self); err == nil {
			return reply, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", address, err))
	}
	if len(failures) == 0 {
		return reply, errors.New("there is no other control plane to join: run `raftup backup restore`")
	}
	return reply, errors.Join(failures...)
}

func ask[Request, Reply any](ctx context.Context, m *Member, address netip.Addr, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	agent, err := m.Agent(address)
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	return method.Call(ctx, agent, request)
}

// Votes reports whether the node's etcd is a full member that has a leader.
func Votes(ctx context.Context) bool {
	status, err := ownStatus(ctx)
	return err == nil && votes(status)
}

// Settled is Votes, with data of the node's epoch.
func (m *Member) Settled(ctx context.Context) bool {
	note, err := dataDir.Note()
	return err == nil && note.Epoch == m.Self.Epoch && Votes(ctx)
}

func votes(status *etcdserverpb.StatusResponse) bool {
	return status.GetLeader() != 0 && !status.GetIsLearner()
}

func ownStatus(ctx context.Context) (*etcdserverpb.StatusResponse, error) {
	c, err := connect()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	return c.Status(ctx, new(etcdserverpb.StatusRequest))
}

// Tend gets the member promoted, keeps its address and its note true, and ends an etcd that has to join afresh.
func (m *Member) Tend(ctx context.Context) error {
	var doubt doubt
	for {
		pause := retryInterval
		note, err := dataDir.Note()
		switch {
		case err != nil:
		case note.Epoch != m.Self.Epoch:
			err = m.whileNoted(note, func() error { return nodefs.Self.Program(nodefs.Etcd).Replace(ctx) })
		case dataDir.HasData():
			pause, err = m.tend(ctx, note, &doubt)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// whileNoted does nothing if the node is joining, or has joined since the note was read.
func (m *Member) whileNoted(note etcddir.Note, act func() error) error {
	if !m.noting.TryLock() {
		return nil
	}
	defer m.noting.Unlock()
	if now, err := dataDir.Note(); err != nil || now != note {
		return err
	}
	return act()
}

func (m *Member) tend(ctx context.Context, note etcddir.Note, doubt *doubt) (pause time.Duration, err error) {
	status, _ := ownStatus(ctx) // One that has had no quorum since it started does not answer.
	self := m.Self
	self.ID = cmp.Or(note.Member, status.GetHeader().GetMemberId())
	if note.Member != self.ID || note.Founding.Members != "" {
		return retryInterval, m.whileNoted(note, func() error { return dataDir.Save(etcddir.Note{Epoch: note.Epoch, Member: self.ID}) })
	}
	if votes(status) {
		doubt.confirmed(self.ID, true, time.Now())
		return lookInterval, m.advertise(ctx, self.ID)
	}
	if isListed, err := askOthers(ctx, m, agentapi.ConfirmMember, self); err != nil || !doubt.confirmed(self.ID, isListed, time.Now()) {
		return retryInterval, nil
	}
	return retryInterval, m.whileNoted(note, func() error {
		slog.Warn("etcd's quorum does not list this member, which will join afresh")
		m.unlisted.Store(true)
		return nodefs.Self.Program(nodefs.Etcd).Replace(ctx)
	})
}

// advertise replaces the Unix socket that a member has while it is alone, or after a restore.
func (m *Member) advertise(ctx context.Context, id uint64) error {
	c, err := connect()
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	list, err := c.MemberList(ctx, new(etcdserverpb.MemberListRequest))
	wanted := []string{etcdPeerURL(m.Self)}
	if own := listed(list.GetMembers(), agentapi.Candidate{ID: id}); err != nil || own == nil || slices.Equal(own.PeerURLs, wanted) {
		return nil // If etcd has just ended, the next look will do.
	}
	if _, err := c.MemberUpdate(ctx, &etcdserverpb.MemberUpdateRequest{ID: id, PeerURLs: wanted}); err != nil {
		return fmt.Errorf("update etcd's peer URL: %w", err)
	}
	return nil
}
