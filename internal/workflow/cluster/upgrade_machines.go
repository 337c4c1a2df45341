package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
)

const (
	// machineRoom holds a release and a worker's part of a build.
	machineRoom = 512 << 20
	// answerPatience covers a handshake of the tunnel, as after a start of the cluster.
	answerPatience = 30 * time.Second
)

// checkAgents wants an answer from each machine that is to fetch the release, and room for it.
func (u *Upgrade) checkAgents(ctx context.Context, names []string) (err error) {
	c := u.cluster
	if len(names) == 0 || c.answeringRelease() != c.Spec.Release {
		return nil // After a crash no release may speak to the keeper, until the upgrade has replaced it.
	}
	waiting, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	var nodes []NodeStatus
	// Only a machine that has answered has processes.
	silent := func(node NodeStatus) bool { return len(node.Processes) == 0 }
	_ = service.Await(waiting, func(context.Context) bool { // What is silent by then is named below.
		nodes, err = c.inspectAsItIs(ctx)
		nodes = slices.DeleteFunc(nodes, func(node NodeStatus) bool { return !slices.Contains(names, node.Name) })
		return err != nil || !slices.ContainsFunc(nodes, silent)
	})
	if err != nil {
		// A release that does not run is all the more worth replacing.
		c.report.Warnf("the machines' room is not checked, since the cluster's own raftup gives no status: %v", err)
		return context.Cause(ctx)
	}
	for _, node := range nodes {
		if room := node.ReleasesFreeBytes; silent(node) {
			err = errors.Join(err, fmt.Errorf("%s: its agent does not answer: see `raftup status`", node.Name))
		} else if room != nil && *room < machineRoom {
			err = errors.Join(err, fmt.Errorf("%s: its disk is too full: %s has %d MiB free, and %d MiB are needed", node.Name, nodefs.ReleasesDir, *room>>20, machineRoom>>20))
		}
	}
	return err
}

// answeringRelease is that of whoever takes a command's calls.
func (c *Cluster) answeringRelease() string {
	if c.Spec.Detached {
		return c.Spec.Release
	}
	return c.keeperRelease()
}

// keeperRelease is that of the keeper that runs, if one does.
func (c *Cluster) keeperRelease() string {
	pid, _ := c.Folder.Keeper().PID()
	running, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return filepath.Base(filepath.Dir(running))
}

// inspectAsItIs asks the cluster's own release, since a keeper answers no other.
func (c *Cluster) inspectAsItIs(ctx context.Context) ([]NodeStatus, error) {
	if own, err := release.ID(); c.Spec.Detached || err == nil && own == c.Spec.Release {
		status, err := Inspect(ctx, c.Folder)
		return status.Nodes, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ask := exec.CommandContext(ctx, filepath.Join(c.Folder.Home.ReleaseDir(c.Spec.Release), release.Executable), "status", "--name", c.Folder.Name, "-o", "json")
	ask.Env = append(os.Environ(), home.Variable+"="+string(c.Folder.Home))
	answer, err := ask.Output()
	var status Status
	if unreadable := json.Unmarshal(answer, &status); unreadable != nil {
		return nil, cmp.Or(err, unreadable)
	}
	return status.Nodes, nil
}
