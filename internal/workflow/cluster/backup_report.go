package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/nodefs"
)

// This file tells what a restore has not brought back. None of it fails the restore.

// rejoinPatience covers a handshake of the tunnel, and the agent's look at whether its Node exists.
const rejoinPatience = 90 * time.Second

func (c *Cluster) rejoinSteps() []progress.Step {
	if len(c.Spec.Enrolled()) == 0 {
		return nil
	}
	return []progress.Step{{Title: "Waiting for the machines", Run: c.awaitRejoining}}
}

func (c *Cluster) awaitRejoining(ctx context.Context) error {
	api, err := APIClient(c.Folder)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, rejoinPatience)
	defer cancel()
	var group sync.WaitGroup
	for _, machine := range c.Spec.Enrolled() {
		group.Go(func() {
			if service.Await(ctx, func(ctx context.Context) bool {
				_, err := api.CoreV1().Nodes().Get(ctx, machine.Name, metav1.GetOptions{})
				return errors.Join(err, c.CheckMachine(ctx, machine.Name)) == nil
			}) != nil {
				c.report.Warnf("%s has not rejoined yet: if it runs, `raftup enroll %s` tells it where this computer is", machine.Name, machine.SSH.Destination)
			}
		})
	}
	group.Wait()
	return nil
}

func (c *Cluster) volumesIfServing(ctx context.Context) []raftupv1.HostVolume {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	volumes, _ := c.hostVolumes(ctx) // The cluster may be too broken to say.
	return volumes
}

func (c *Cluster) warnOfForgottenVolumes(ctx context.Context, before []raftupv1.HostVolume) {
	after := c.volumesIfServing(ctx)
	c.warnOfVolumes("these volumes are newer than the backup. Their data stays. To serve it again, list its path in "+nodefs.VolumeFoldersFile+" on the node, "+
		"and run `raftup volume register NAME --node NODE --path PATH`",
		slices.DeleteFunc(before, func(volume raftupv1.HostVolume) bool {
			return slices.ContainsFunc(after, func(other raftupv1.HostVolume) bool { return other.UID == volume.UID })
		}))
}

func (c *Cluster) warnOfSandboxVolumes(ctx context.Context) error {
	c.warnOfVolumes("these volumes were in sandboxes, and their data is not in a backup. Release each with `raftup volume delete --force`",
		slices.DeleteFunc(c.volumesIfServing(ctx), func(volume raftupv1.HostVolume) bool {
			_, unknown := c.Spec.Node(volume.Status.NodeName)
			return unknown != nil
		}))
	return nil
}

func (c *Cluster) warnOfVolumes(heading string, volumes []raftupv1.HostVolume) {
	var lines []string
	for _, volume := range volumes {
		lines = append(lines, fmt.Sprintf("%s/%s on %s, at %s", volume.Namespace, volume.Name, volume.Status.NodeName, volume.Status.Path))
	}
	if len(lines) > 0 {
		c.report.Warnf("%s:\n  %s", heading, strings.Join(lines, "\n  "))
	}
}
