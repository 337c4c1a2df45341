package cluster

import (
	"context"
	"fmt"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// markFounders gives the control planes of a new replicated cluster the right to start without data. Nothing else ever does.
func (c *creation) markFounders(context.Context) error {
	if !c.Spec.Replicated {
		return nil
	}
	for _, node := range c.Spec.WithRole(spec.ControlPlane) {
		dir := etcddir.Dir(c.Folder.Node(node.Name).Path(nodefs.EtcdDir))
		if err := dir.Save(etcddir.Note{Epoch: c.Spec.Epoch, Founding: etcddir.FoundingOf(c.Spec)}); err != nil {
			return err
		}
	}
	return nil
}

// awaitMembers waits until the control planes among some nodes vote in etcd.
func (c *Cluster) awaitMembers(ctx context.Context, nodes []spec.Node) error {
	return c.await(ctx, "etcd's members", c.controlPlaneProgram(nodefs.Etcd), func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		database, err := keeperapi.InspectDatabase.Call(ctx, keeperapi.Connect(c.Folder), rpc.Nothing{})
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if node.Role == spec.ControlPlane && !agentapi.Votes(database.Members, node.Name) {
				return blamed{fmt.Errorf("%s has not joined", node.Name), c.Folder.Node(node.Name).Program(nodefs.Agent)}
			}
		}
		return nil
	})
}

// leaveEtcd comes before a control plane stops for good, since the last but one has to vote on its own leaving.
func (c *Cluster) leaveEtcd(ctx context.Context, name string) error {
	if node, err := c.Spec.Member(name); err != nil || node.Role != spec.ControlPlane {
		return err
	}
	return order(ctx, c, keeperapi.RemoveMember, name)
}

// memberWarnings takes nil for an etcd that does not answer.
func memberWarnings(database *agentapi.Database) (warnings []string) {
	const advice = ": bring back most of the control planes, or if they are gone for good, run `raftup recover` or `raftup backup restore`"
	if database == nil {
		return []string{"no member of etcd answers, so it may have lost its quorum" + advice}
	}
	var voters, healthy int
	for _, member := range database.Members {
		if !member.Healthy {
			warnings = append(warnings, fmt.Sprintf("etcd does not answer on %[1]s: see `raftup node logs %[1]s etcd`", member.Name))
		}
		if !member.Learner {
			if voters++; member.Healthy {
				healthy++
			}
		}
	}
	if healthy <= voters/2 {
		warnings = append(warnings, fmt.Sprintf("etcd has lost its quorum, with %d of %d members", healthy, voters)+advice)
	}
	return warnings
}
