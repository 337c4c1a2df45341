package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Replicate readies a cluster for control planes on machines: etcd takes peers, and the nodes get a balancer.
func (c *Cluster) Replicate(ctx context.Context) error {
	if c.Spec.Replicated {
		return nil
	} else if err := c.keys().Ensure(time.Now()); err != nil {
		return err
	}
	return c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Replicated = true
		return nil
	})
}

// Members tells how etcd's members stand.
func (c *Cluster) Members(ctx context.Context) ([]agentapi.Member, error) {
	return keeperapi.ListMembers.Call(ctx, keeperapi.Connect(c.Folder), rpc.Nothing{})
}

// awaitVote waits until a control plane counts in etcd, and its API server answers on the LAN.
func (c *Cluster) awaitVote(ctx context.Context, machine spec.Machine) error {
	return c.await(ctx, machine.Name+" to join etcd", c.Folder.Node(machine.Name).Program(nodefs.Etcd), func(ctx context.Context) error {
		members, err := c.Members(ctx)
		if err != nil {
			return err
		} else if !agentapi.Votes(members, machine.Name) {
			return errors.New("it has no vote yet")
		}
		report, err := keeperapi.InspectMachine.Call(ctx, keeperapi.Connect(c.Folder), machine.Name)
		if err == nil && !report.ServesAPI {
			return errors.New("its API server is not ready")
		}
		return err
	})
}

// CheckDispensable fails if etcd would have no quorum without a control plane.
func (c *Cluster) CheckDispensable(ctx context.Context, name string) error {
	if !slices.Contains(spec.Names(c.Spec.ControlPlanes()), name) {
		return nil
	} else if len(c.Spec.ControlPlanes()) == 1 {
		return fmt.Errorf("%s is the only control plane: add another first, with `raftup enroll --control-plane`", name)
	}
	members, err := c.Members(ctx)
	if err != nil {
		return fmt.Errorf("ask etcd for its members: %w", err)
	}
	return agentapi.CheckRemoval(members, name)
}
