package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// This file has etcd begin again from one member's data or a backup's. The others then join that member afresh.

// RecoverQuorum begins from a survivor, which need not be named if it is the only one. confirm is given its name.
func (c *Cluster) RecoverQuorum(ctx context.Context, name string, timeout time.Duration, confirm func(survivor string) error) error {
	if !c.Spec.Replicated {
		return errors.New("the cluster has one control plane, and so no quorum to lose: see `raftup status`, or `raftup backup restore`")
	}
	survivors, hasQuorum := c.survivors(ctx)
	switch {
	case hasQuorum:
		return errors.New("etcd has its quorum, so nothing was changed: see `raftup status`, and unenroll or enroll again a control plane that is gone")
	case len(survivors) == 0:
		return errors.New("no control plane that answers has etcd's data: run `raftup backup restore`")
	case name == "" && !c.Spec.Detached && len(c.Spec.ControlPlaneMachines()) > 0:
		return fmt.Errorf("the machines may have their quorum, and only this computer be cut off. If they are gone for good, name the survivor: %s", strings.Join(survivors, ", "))
	case name == "" && len(survivors) == 1:
		name = survivors[0]
	case !slices.Contains(survivors, name):
		return fmt.Errorf("name the control plane that was the last to work, one of these: %s", strings.Join(survivors, ", "))
	}
	if err := checkDataDir(c.Spec); err != nil {
		return err
	} else if err := confirm(name); err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, timeout, len(c.Spec.Members()))
	defer cancel()
	if !c.Spec.Detached {
		return c.replaceDatabase(ctx, backup.Survivor(c.Folder.Node(name).Path(nodefs.EtcdDir)), timeout)
	}
	return c.beginOnMachines(ctx, *c.Spec.Machine(name), func(ctx context.Context, founder rpc.Peer, epoch int) error {
		return errorOf(keeperapi.BeginEpoch.Call(ctx, founder, keeperapi.Beginning{Epoch: epoch, Survivor: true}))
	})
}

// survivors are sandboxes while the cluster has a keeper, since that one must know the epoch.
func (c *Cluster) survivors(ctx context.Context) (names []string, hasQuorum bool) {
	for _, answer := range c.inspectData(ctx) {
		if hasQuorum = hasQuorum || answer.Quorum; answer.Kept && c.Spec.Detached {
			names = append(names, answer.Name)
		}
	}
	for _, node := range c.Spec.WithRole(spec.ControlPlane) {
		root := c.Folder.Node(node.Name)
		dir := etcddir.Dir(root.Path(nodefs.EtcdDir))
		if note, err := dir.Note(); errors.Join(err, root.RefuseLinks(nodefs.EtcdDir)) == nil && note.Epoch == c.Spec.Epoch && dir.HasData() {
			names = append(names, node.Name)
		}
	}
	members, _ := c.Members(ctx) // None may answer.
	return names, hasQuorum || slices.ContainsFunc(members, func(member agentapi.Member) bool { return member.Leader && member.Healthy })
}

type machineData struct {
	spec.Machine
	keeperapi.Data
}

// inspectData lists the control planes that answer. Data of an earlier epoch than another's does not count.
func (c *Cluster) inspectData(ctx context.Context) (answers []machineData) {
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
	)
	for _, machine := range c.Spec.ControlPlaneMachines() {
		asking.Go(func() {
			if data, err := keeperapi.InspectData.Call(ctx, keeperapi.ConnectTo(c.Folder, machine), rpc.Nothing{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers, c.Spec.Epoch = append(answers, machineData{machine, data}), max(c.Spec.Epoch, data.Epoch)
			}
		})
	}
	asking.Wait()
	for i := range answers {
		answers[i].Kept = answers[i].Kept && answers[i].Epoch == c.Spec.Epoch
	}
	slices.SortFunc(answers, func(one, other machineData) int { return cmp.Compare(one.Name, other.Name) })
	return answers
}

// beginOnMachines tells the founder first, so that nothing is changed if that cannot begin. The leader tells those that are away.
func (c *Cluster) beginOnMachines(ctx context.Context, founder spec.Machine, found func(ctx context.Context, founder rpc.Peer, epoch int) error) error {
	present := c.inspectData(ctx)
	next := *c.Spec
	next.BeginEpoch(time.Now())
	steps := []progress.Step{{Title: "Beginning again on " + founder.Name, Run: func(ctx context.Context) error {
		// The founder's record will hold, and it may have been away while somebody was removed.
		var newest record.Record
		for _, other := range present {
			newest = record.Newer(newest, other.Record)
		}
		peer := keeperapi.ConnectTo(c.Folder, founder)
		if _, err := keeperapi.Remind.Call(ctx, peer, newest); err != nil {
			return err
		} else if err := found(ctx, peer, next.Epoch); err != nil {
			return err
		}
		c.announceEpoch(ctx, next.Epoch)
		return nil
	}}}
	for _, machine := range present {
		steps = append(steps, progress.Step{Title: "Waiting for " + machine.Name, Run: func(ctx context.Context) error { return c.awaitEpoch(ctx, machine.Machine, next.Epoch) }})
	}
	if err := c.report.Run(ctx, append(steps, progress.Step{Title: "Waiting for the API", Run: c.awaitControlPlane}, progress.Step{Run: c.refresh}, progress.Step{Run: c.bindUsers})...); err != nil {
		return err
	}
	c.report.Printf("Each control plane keeps its earlier data in %s-until-TIME until you remove it.", nodefs.EtcdDir)
	for _, machine := range c.Spec.ControlPlaneMachines() {
		if !slices.ContainsFunc(present, func(answer machineData) bool { return answer.Name == machine.Name }) {
			c.report.Printf("%[1]s joins again when it returns. If it is gone for good, run `raftup unenroll %[1]s --force`.", machine.Name)
		}
	}
	return nil
}

// announceEpoch ends the old quorum before it can acknowledge more writes. The leader tells a machine that misses it.
func (c *Cluster) announceEpoch(ctx context.Context, epoch int) {
	var telling sync.WaitGroup
	for _, machine := range c.Spec.ControlPlaneMachines() {
		telling.Go(func() {
			_, _ = keeperapi.BeginEpoch.Call(ctx, keeperapi.ConnectTo(c.Folder, machine), keeperapi.Beginning{Epoch: epoch})
		})
	}
	telling.Wait()
}

func (c *Cluster) awaitEpoch(ctx context.Context, machine spec.Machine, epoch int) error {
	if err := c.await(ctx, machine.Name, c.Folder.Keeper(), func(ctx context.Context) error {
		data, err := keeperapi.InspectData.Call(ctx, keeperapi.ConnectTo(c.Folder, machine), rpc.Nothing{})
		if err == nil && (data.Epoch != epoch || !data.Quorum) {
			return fmt.Errorf("it has not joined: see `raftup node logs %s agent etcd`", machine.Name)
		}
		return err
	}); err != nil {
		return err
	}
	return c.awaitVote(ctx, machine)
}

// restoreOnMachines is RestoreBackup for a detached cluster.
func (c *Cluster) restoreOnMachines(ctx context.Context, saved *backup.Backup) error {
	present := c.inspectData(ctx)
	if len(present) == 0 {
		return errors.New("no control plane answers, so nothing was changed. If all are gone for good, run `raftup delete` and then this command again, which makes the cluster on this computer")
	}
	return c.beginOnMachines(ctx, present[0].Machine, func(ctx context.Context, founder rpc.Peer, epoch int) error {
		return keeperapi.Transfer(ctx, founder, http.MethodPut, fmt.Sprint(keeperapi.BackupPath, "?", epoch), saved.Whole(), io.Discard)
	})
}

// reattach gives the backup of a detached cluster a control plane on this computer, unless one of its own still runs.
func reattach(ctx context.Context, cluster *spec.Cluster) error {
	if len(cluster.WithRole(spec.ControlPlane)) > 0 {
		return nil
	}
	for _, machine := range cluster.ControlPlaneMachines() {
		if conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", netip.AddrPortFrom(machine.LANAddress, nodefs.ManagementPort).String()); err == nil {
			conn.Close()
			return fmt.Errorf("the control plane %s runs, so nothing was changed: run `raftup connect %s`, and then this command again", machine.Name, machine.LANAddress)
		}
	}
	cluster.Detached, cluster.Nodes = false, []spec.Node{{Name: string(spec.ControlPlane), Role: spec.ControlPlane}}
	return cluster.AssignAddresses()
}
