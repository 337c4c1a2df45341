package enroll

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// RemoveOptions say how Remove goes about it.
type RemoveOptions struct {
	SSH *openssh.Client
	// Override replaces, where it is set, how the machine was reached when it was enrolled.
	Override spec.SSH
	// Binary is for a machine of another architecture that no longer has its executable.
	Binary string
	// Force goes on without the machine, and ignores disruption budgets.
	Force         bool
	DeleteVolumes bool
	Timeout       time.Duration
}

// Remove drains a machine, revokes it and cleans it. The cluster forgets it last, so this can be run again.
func Remove(ctx context.Context, c *cluster.Cluster, name string, options RemoveOptions, report *progress.Reporter) error {
	if err := c.RequireControlPlane(); err != nil {
		return err
	}
	if c.Spec.Machine(name) == nil {
		return fmt.Errorf("cluster %q has no enrolled machine %q: `raftup status` lists its nodes, and `raftup node remove` is for sandboxes", c.Spec.Name, name)
	}
	machine := *c.Spec.Machine(name)
	limit, cancel := cluster.WithTimeout(ctx, options.Timeout, 1)
	defer cancel()
	if err := c.CheckDispensable(limit, name); err != nil {
		return err
	}
	// Once the machine is drained, the removal is finished even if time runs out.
	ctx, hangUp := patience.Overtime(limit)
	defer hangUp()

	// Not a step, whose spinner would overwrite ssh's questions.
	report.Printf("Connecting to %s ...", machine.SSH.Destination)
	stopHangingUp := context.AfterFunc(limit, hangUp)
	s, err := reach(ctx, c, machine, options)
	stopHangingUp()
	if err == nil {
		defer s.close()
	} else if !options.Force || limit.Err() != nil {
		return fmt.Errorf("%s: %w\nNothing was changed. If the machine is gone for good, add --force", name, cmp.Or(context.Cause(limit), err))
	}
	if volumes, err := c.MachineVolumes(ctx, name); err != nil {
		report.Warnf("cannot list the volumes on %s: %v", name, err)
	} else if len(volumes) > 0 {
		report.Warnf("these volumes leave the cluster with %s; release each with `raftup volume delete --force`:\n  %s", name, strings.Join(volumes, "\n  "))
	}
	clean := func(context.Context) error {
		if err == nil {
			err = uninstall(s, machine, options, report)
		}
		if err != nil && !options.Force {
			return fmt.Errorf("%s is revoked, but not clean: %w\nRun the command again, or add --force to leave it so", name, err)
		} else if err != nil {
			report.Warnf("%s was not cleaned (%s); if it comes back, run `sudo %s machine remove` on it", name, printable.Lines(err.Error()), nodefs.Executable)
		}
		return nil
	}
	return report.Run(ctx,
		progress.Step{Title: "Draining " + name, Run: func(context.Context) error {
			return c.DrainMachine(limit, machine, machine.Stopped || !answers(limit, c, name, err == nil), options.Force)
		}},
		progress.Step{Title: "Stopping the pods that are left", Run: func(ctx context.Context) error {
			if err == nil {
				// Cleaning ends them too, and reports what keeps it from the machine.
				_ = endPods(limit, s, machine, report)
			}
			return nil
		}},
		progress.Step{Title: "Revoking " + name, Run: func(ctx context.Context) error { return c.RevokeMachine(ctx, name) }},
		progress.Step{Title: "Cleaning " + name, Run: clean},
		progress.Step{Run: func(context.Context) error { return disk.RemoveTree(programsDir(c, name)) }},
		progress.Step{Run: func(ctx context.Context) error { return c.ForgetMachine(ctx, name) }},
	)
}

// answers is patient with a machine that is known to be up, since a slow one taken for dead would lose its pods' grace.
func answers(ctx context.Context, c *cluster.Cluster, name string, up bool) bool {
	const tries = 4
	for try := 1; c.CheckMachine(ctx, name) != nil; try++ {
		if !up || try == tries {
			return false
		}
	}
	return true
}

func reach(ctx context.Context, c *cluster.Cluster, machine spec.Machine, options RemoveOptions) (*session, error) {
	to, override := machine.SSH, options.Override
	if _, host, hasUser := strings.Cut(to.Destination, "@"); hasUser && override.User != "" {
		to.Destination = host
	}
	to.User, to.Port = cmp.Or(override.User, to.User), cmp.Or(override.Port, to.Port)
	to.ConfigFile, to.Identity = cmp.Or(override.ConfigFile, to.ConfigFile), cmp.Or(override.Identity, to.Identity)
	s, err := logIn(ctx, options.SSH, to)
	if err != nil || s.serveInstalled(ctx) == nil {
		return s, err
	}
	// An enrolment or a removal was cut short, or the machine has another release.
	program, err := s.executableFor(options.Binary, ownExecutable(c))
	if err == nil {
		err = s.serveExactly(ctx, program, func(string) {})
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func uninstall(s *session, machine spec.Machine, options RemoveOptions, report *progress.Reporter) error {
	kept, err := call(s, machineapi.Uninstall, machineapi.Removal{TunnelKey: machine.TunnelKey, DeleteVolumes: options.DeleteVolumes})
	if len(kept) > 0 {
		report.Printf("Kept on %s, for its volumes: %s", machine.Name, printable.Lines(strings.Join(kept, ", ")))
	}
	return err
}
