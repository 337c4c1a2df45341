package enroll

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/spec"
)

// ChooseControlPlanes makes the first of the machines control planes, unless some are so already. With a count of 0, it takes three if it can.
func ChooseControlPlanes(requests []Request, count int) error {
	if slices.ContainsFunc(requests, func(request Request) bool { return request.Role == spec.ControlPlane }) {
		return nil
	} else if count == 0 && len(requests) >= 3 {
		count = 3
	}
	count = max(count, 1)
	for i := range requests {
		if count > 0 && requests[i].Role == "" {
			requests[i].Role, count = spec.ControlPlane, count-1
		}
	}
	if count > 0 {
		return errors.New("the inventory has too few machines for its control planes: add some, or give fewer --control-planes")
	}
	return nil
}

// checkRole keeps the control planes where they reach each other with no relay.
func (r *run) checkRole(j *job) error {
	others := slices.DeleteFunc(r.draft.ControlPlaneMachines(), func(other spec.Machine) bool { return other.Name == j.machine.Name })
	known := r.cluster.Spec.Machine(j.machine.Name)
	switch {
	case j.machine.Role != spec.ControlPlane && j.known && known.Role == spec.ControlPlane:
		return errors.New("it is a control plane, and has the cluster's keys: unenroll it, and then enroll it as a worker")
	case j.machine.Role != spec.ControlPlane:
	case r.PrintHost:
		return errors.New("a Host cannot make a control plane, which gets the cluster's keys over SSH: leave out --print-host")
	case len(others) >= spec.MaxControlPlanes:
		return fmt.Errorf("a cluster has at most %d control planes on machines", spec.MaxControlPlanes)
	case len(others) > 0 && (j.machine.Site == "" || j.machine.Site != others[0].Site):
		return fmt.Errorf("control planes must be of one site, and %s is of %q, not %q: if they reach each other directly, say so with --site", others[0].Name, others[0].Site, j.machine.Site)
	case j.known && known.Role == spec.ControlPlane && known.LANAddress != j.machine.LANAddress:
		return errors.New("a control plane's address cannot change: unenroll it, and then enroll it again")
	case j.machine.Software.Release != r.cluster.Spec.Release:
		return errors.New("a control plane serves its own executable to the others, and so needs the cluster's architecture: enroll it as a worker")
	}
	return nil
}

// installAll gives etcd one new member at a time.
func (r *run) installAll(ctx context.Context) {
	var (
		group   sync.WaitGroup
		joining []*job
	)
	for _, j := range r.jobs {
		if j.Outcome != Failed && j.machine.Role == spec.ControlPlane {
			joining = append(joining, j)
		} else if j.Outcome != Failed {
			group.Go(func() { j.note(r.install(ctx, j)) })
		}
	}
	for _, j := range joining {
		j.note(r.install(ctx, j))
	}
	group.Wait()
}

// haveControlPlanesAnswer passes over one that is away, since the machine needs only some.
func (r *run) haveControlPlanesAnswer(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	for _, machine := range r.cluster.Spec.ControlPlaneMachines() {
		go keeperapi.AnswerProbes.Call(ctx, keeperapi.ConnectTo(r.cluster.Folder, machine), rpc.Nothing{}) //nolint:errcheck // See above.
	}
	return stop
}

// probe measures the path to a machine from where its tunnel will lead.
func (r *run) probe(ctx context.Context, address netip.Addr) (tunnel.Path, error) {
	if r.cluster.Spec.Detached {
		return keeperapi.Probe.Call(ctx, keeperapi.Connect(r.cluster.Folder), address)
	}
	return tunnel.Probe(ctx, []netip.AddrPort{netip.AddrPortFrom(address, spec.TunnelPort)}, tunnel.MachineToken(r.cluster.Spec))
}
