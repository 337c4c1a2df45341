package configure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll"
)

// Options say how machines are enrolled and unenrolled.
type Options struct {
	enroll.Options
	// Login fills in what the file leaves open about reaching a new machine.
	Login spec.SSH
}

// Apply stops at the first failure. Machines leave last, so that their pods have the new ones to go to.
func (p *Plan) Apply(ctx context.Context, c *cluster.Cluster, options Options, report *progress.Reporter) error {
	// Only a running keeper can tell that a setting works.
	if err := c.RequireControlPlane(); err != nil {
		return err
	}
	var requests []enroll.Request
	for _, machine := range p.enroll {
		request := enroll.Request{
			SSH: overSSH(machine.SSH, options.Login), NodeName: machine.Name, Pool: machine.Pool, Labels: machine.Labels, Taints: machine.Taints,
			CPUs: machine.CPUs, Memory: machine.Memory, KubeletArgs: machine.KubeletArgs, VolumeDirs: machine.VolumeDirs,
		}
		if err := request.Validate(); err != nil {
			return fmt.Errorf("%s: %w", machine.Name, err)
		}
		requests = append(requests, request)
	}
	if !spec.Alike(p.before, p.wanted) || !spec.Alike(p.before.Machines, p.wanted.Machines) {
		step := progress.Step{Title: "Changing the settings", Run: func(ctx context.Context) error { return c.SaveDraft(ctx, p.wanted) }}
		if err := report.Run(ctx, step); err != nil {
			return err
		}
	}
	if err := enrollAll(ctx, c, requests, options.Options, report); err != nil {
		return fmt.Errorf("%w\nThe other settings are in force, and no machine was removed: run the command again to finish", err)
	}
	for _, name := range p.Unenroll {
		if err := enroll.Remove(ctx, c, name, enroll.RemoveOptions{SSH: options.SSH, Binary: options.Binary, Timeout: options.Timeout}, report); err != nil {
			return fmt.Errorf("%w\nThe other settings are in force: finish with `raftup unenroll %s`, which has --force", err, name)
		}
	}
	return nil
}

func enrollAll(ctx context.Context, c *cluster.Cluster, requests []enroll.Request, options enroll.Options, report *progress.Reporter) error {
	if len(requests) == 0 {
		return nil
	}
	results, err := enroll.Run(ctx, c, requests, options, report)
	var failures []string
	for _, result := range results {
		if result.Outcome == enroll.Failed {
			failures = append(failures, result.Machine+": "+result.Error)
		}
	}
	if len(failures) > 0 {
		err = errors.Join(err, errors.New(strings.Join(failures, "\n")))
	}
	return err
}
