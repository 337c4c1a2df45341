package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// inspectMachines asks them all at once, since each that is away takes its time to fail.
func (s *Status) inspectMachines(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, registered []corev1.Node) {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	nodes, warnings := make([]NodeStatus, len(cluster.Machines)), make([][]string, len(cluster.Machines))
	var group sync.WaitGroup
	for i, machine := range cluster.Machines {
		group.Go(func() {
			nodes[i], warnings[i] = inspectMachine(ctx, folder, machine, apistate.FindNode(registered, machine.Name))
		})
	}
	group.Wait()
	s.Nodes, s.Warnings = append(s.Nodes, nodes...), append(s.Warnings, slices.Concat(warnings...)...)
}

// inspectMachine says Ready only if traffic flows, which a kubelet does not notice.
func inspectMachine(ctx context.Context, folder home.Cluster, machine spec.Machine, registered *corev1.Node) (status NodeStatus, warnings []string) {
	status = NodeStatus{
		Name: machine.Name, Role: machine.Role, State: NodeNotReady, Enrolled: true,
		Address: machine.Address, PodRange: machine.PodRange, CPUs: machine.CPUs, Memory: machine.Memory,
	}
	warn := func(format, cause string) {
		if cause != "" {
			warnings = append(warnings, fmt.Sprintf(format, machine.Name, printable.Brief(cause, 500)))
		}
	}
	warn("the Host of %s %s, so the machine stays as it was: mend the Host, or enroll the machine again", machine.HostProblem)
	switch {
	case machine.Stopped:
		status.State = NodeStopped
		return status, warnings
	case registered == nil:
		status.State = NodeUnknown
		return status, warnings
	case apistate.CheckNode(registered, time.Time{}, true) == nil:
		status.State = NodeReady
	}
	if machine.Software.Release == "" {
		warn("%s runs %s: run `raftup upgrade`", "an earlier raftup")
		return status, warnings
	}
	report, err := keeperapi.InspectMachine.Call(ctx, keeperapi.Connect(folder), machine.Name)
	if err != nil {
		report.Obstacle = "its agent does not answer"
	}
	if report.Obstacle != "" {
		status.State = NodeNotReady
	}
	status.Processes, status.CertificatesExpire, status.ReleasesFreeBytes = report.Programs, report.CertificatesExpire, report.ReleasesRoom
	warn("no traffic flows on %s: %s", report.Obstacle)
	warn("%s does not match its Host: %s", report.Failure)
	return status, warnings
}
