package leader

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
)

const visitInterval = 10 * time.Second

// visitMachines goes round at intervals, and whenever the record has changed.
func (l *leader) visitMachines(ctx context.Context) error {
	hosts, err := volume.NewClient(l.api)
	if err != nil {
		return err
	}
	go func() {
		for l.Record.Await(ctx, l.Record.Last().Serial) {
			service.Wake(l.visit)
		}
	}()
	for {
		cluster := l.Record.Last().Cluster()
		for _, node := range cluster.Nodes {
			l.deviceKinds.note(kindsOf(node))
		}
		interval := visitInterval
		if l.goRound(ctx, hosts, cluster) {
			interval = time.Second
		}
		select {
		case <-ctx.Done():
			return nil
		case <-l.visit:
		case <-time.After(interval):
		}
	}
}

// goRound lets one control plane change at a time, and this one last. It reports whether one is changing.
func (l *leader) goRound(ctx context.Context, hosts client.Client, cluster *spec.Cluster) (changing bool) {
	var visits sync.WaitGroup
	defer visits.Wait()
	var others, own []spec.Machine
	for _, machine := range cluster.Enrolled() {
		switch {
		case machine.Name == l.Node:
			own = append(own, machine)
		case machine.Role == spec.ControlPlane:
			others = append(others, machine)
		default:
			visits.Go(func() { l.visitMachine(ctx, hosts, cluster, machine) })
		}
	}
	return slices.ContainsFunc(append(others, own...), func(machine spec.Machine) bool { return l.visitMachine(ctx, hosts, cluster, machine) })
}

// visitMachine tells a machine its peers and what it should run, and notes in its Host how it stands.
func (l *leader) visitMachine(ctx context.Context, hosts client.Client, cluster *spec.Cluster, machine spec.Machine) (changing bool) {
	status := raftupv1.HostStatus{Tunnel: raftupv1.TunnelDisconnected}
	defer func() { noteStatus(ctx, hosts, machine, status) }()
	if _, err := reach.Call(ctx, l.Reach, reach.AgentPatience, machine.Node, agentapi.SyncSite, tunnel.PeersOf(cluster, machine, l.Node)); err != nil {
		// Its agent may be restarting in a changeover.
		return time.Since(l.changedAt(machine.Name)) < time.Minute
	}
	status.Tunnel = raftupv1.TunnelConnected
	// What is stored would undo a change that is being tried, and an older release would leave out the newer one's settings.
	stored := l.Record.Last()
	config, err := stored.ConfigOf(machine.Name, nodefs.ReleasesDir)
	if err != nil || stored.Trial.UnderWay() || stored.Description.Release != l.Release {
		return false
	}
	progress, err := reach.Call(ctx, l.Reach, reach.AgentPatience, machine.Node, agentapi.Converge, agentapi.Order{Config: config})
	if err != nil {
		return false
	}
	status.Release, status.Problem = progress.Release, printable.Brief(progress.Failure, 2000)
	l.deviceKinds.note(progress.DeviceKinds)
	if changing = !progress.Done && progress.Failure == ""; changing && machine.Role == spec.ControlPlane {
		l.lastChange.Store(&change{machine.Name, time.Now()})
	}
	return changing
}

// change is when a control plane was last seen changing.
type change struct {
	node string
	seen time.Time
}

func (l *leader) changedAt(node string) time.Time {
	if last := l.lastChange.Load(); last != nil && last.node == node {
		return last.seen
	}
	return time.Time{}
}

func noteStatus(ctx context.Context, api client.Client, machine spec.Machine, status raftupv1.HostStatus) {
	type operation struct {
		Op    string              `json:"op"`
		Path  string              `json:"path"`
		Value raftupv1.HostStatus `json:"value"`
	}
	patch, _ := json.Marshal([]operation{{"add", "/status", status}})
	ctx, cancel := context.WithTimeout(ctx, reach.AgentPatience)
	defer cancel()
	// The API server may be down or the Host deleted. The next visit tries again.
	_ = api.Status().Patch(ctx, machine.Host(), client.RawPatch(types.JSONPatchType, patch))
}
