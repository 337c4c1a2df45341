package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/monitor/kube"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// Maintenance takes one node out of service or back in. It holds no lock, since jobs may run for days.
type Maintenance struct {
	cluster *Cluster
	node    spec.Node
}

// Maintain finds a sandbox or a machine of a running cluster.
func Maintain(folder home.Cluster, name string, report *progress.Reporter) (m Maintenance, err error) {
	m.cluster = &Cluster{Folder: folder, report: report}
	if m.cluster.Spec, err = folder.Load(); err != nil {
		return m, err
	}
	if m.node, err = m.cluster.Spec.Member(name); err != nil {
		return m, err
	}
	return m, m.cluster.requireControlPlane()
}

// Drain cordons the node, drains it in Slurm, waits for its jobs, and then evicts its pods.
// With force, it also ends pods that have no controller, and goes on if Slurm cannot be asked.
func (m Maintenance) Drain(ctx context.Context, force bool, timeout time.Duration) error {
	c, name := m.cluster, m.node.Name
	if !force {
		if err := c.checkReplaceable(ctx, name); err != nil {
			return err
		}
	}
	ctx, cancel := withTimeout(ctx, timeout, 1)
	defer cancel()
	if err := c.cordon(ctx, name, forMaintenance, true); err != nil {
		return err
	}
	standing, err := m.askSlurm(ctx, slurm.Drain)
	if err != nil && force {
		c.report.Warnf("%v", err)
		err = nil
	}
	var steps []progress.Step
	if standing.Node != "" {
		steps = append(steps, progress.Step{Title: "Waiting for Slurm's jobs on " + name, Run: func(ctx context.Context) error { return m.awaitJobs(ctx, standing) }})
	}
	if err == nil {
		err = c.report.Run(ctx, append(steps, progress.Step{Title: "Evicting the pods of " + name, Run: func(ctx context.Context) error { return c.evict(ctx, m.node, false) }})...)
	}
	if err != nil {
		return fmt.Errorf("%w\n%[2]s takes no new work: run the command again to go on, or `raftup node resume %[2]s` to undo it", err, name)
	}
	return nil
}

func (m Maintenance) awaitJobs(ctx context.Context, standing slurm.Standing) (err error) {
	for said := ""; standing.Busy; {
		// A job that runs is progress, however long it takes.
		patience.Advanced(ctx)
		jobs := printable.Brief(strings.Join(standing.Jobs, ", "), 200)
		if jobs != said && jobs != "" {
			m.cluster.report.Printf("Still running on %s: job %s", m.node.Name, jobs)
			said = jobs
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(3 * time.Second):
		}
		if standing, err = m.askSlurm(ctx, slurm.Look); err != nil {
			return err
		}
	}
	return nil
}

// Resume undoes what Drain did, and says what others have done to the node.
func (m Maintenance) Resume(ctx context.Context) error {
	c, name := m.cluster, m.node.Name
	if _, err := m.askSlurm(ctx, slurm.Resume); err != nil {
		return err
	}
	if err := c.cordon(ctx, name, forMaintenance, false); err != nil {
		return err
	}
	api, err := APIClient(c.Folder)
	if err != nil {
		return err
	}
	node, err := api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err == nil && node.Spec.Unschedulable {
		c.report.Warnf("%[1]s stays cordoned, since that was not done by `raftup node drain`: `kubectl uncordon %[1]s` ends it", name)
	}
	return err
}

// askSlurm tries this computer's commands first, which work while the machine is down.
func (m Maintenance) askSlurm(ctx context.Context, action slurm.Action) (slurm.Standing, error) {
	c, name := m.cluster, m.node.Name
	api, err := APIClient(c.Folder)
	if err != nil {
		return slurm.Standing{}, err
	}
	node, err := api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return slurm.Standing{}, err
	}
	order := slurm.Order{Action: action, Names: []string{kube.DefaultMapping().SlurmName(&node.ObjectMeta), name}}
	standing, err := slurm.Commands{Timeout: 30 * time.Second}.Do(ctx, order)
	if c.Spec.Machine(name) != nil && (err != nil || standing.Node == "") {
		local := err
		if standing, err = keeperapi.Slurm.Call(ctx, keeperapi.Connect(c.Folder), keeperapi.MachineSlurm{Machine: name, Order: order}); err != nil || standing.Node == "" {
			err = errors.Join(local, err)
		}
	}
	if err != nil {
		return slurm.Standing{}, fmt.Errorf("ask Slurm about %s: %w", name, err)
	}
	if standing.OthersReason != "" && action != slurm.Look {
		c.report.Warnf("Slurm has %s out of service for the reason %q, which raftup leaves alone", name, standing.OthersReason)
	}
	return standing, nil
}
