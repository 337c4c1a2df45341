package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// upgradeRoom holds a release, a build of Kubernetes and a backup.
const upgradeRoom = 1 << 30

// PlanUpgrade checks what it would take to bring a running cluster to this executable's release. It changes nothing.
func (c *Cluster) PlanUpgrade(ctx context.Context, request UpgradeRequest) (u *Upgrade, err error) {
	u = &Upgrade{cluster: c, request: request, restart: c.Spec.FormatVersion < spec.FormatVersion}
	if err := errors.Join(c.requireControlPlane(), c.checkNotDowngrade(ctx), checkFormats(ctx, c.Folder, c.Spec)); err != nil {
		return nil, err
	}
	if u.build, err = c.chooseBuild(ctx, c.Spec, request.Kubernetes); err != nil {
		return nil, err
	}
	u.target.Build = u.build.ID
	if u.target.Release, err = release.ID(); err != nil {
		return nil, err
	}
	if u.registered, err = listNodes(ctx, c.Folder); err != nil {
		return nil, fmt.Errorf("the API server does not answer, so see `raftup status`: %w", err)
	}
	for _, node := range c.Spec.Members() {
		if next, needed := u.moveOf(ctx, node); needed {
			u.moves = append(u.moves, next)
		}
	}
	if u.Done() {
		return u, nil
	}
	if room, err := disk.Room(c.Folder.Dir); err == nil && room < upgradeRoom {
		return nil, fmt.Errorf("an upgrade needs %d MiB on the disk of %s, which has %d MiB free: make room", upgradeRoom>>20, c.Folder.Dir, room>>20)
	}
	return u, errors.Join(u.checkNodes(ctx), u.checkFlags(ctx))
}

// checkNotDowngrade lets a build without a version go either way.
func (c *Cluster) checkNotDowngrade(ctx context.Context) error {
	other, found := release.FindOther(c.Folder.Home.ReleaseDir(c.Spec.Release))
	if !found {
		return nil
	}
	theirs, _ := other.Version(ctx) // One that does not run is all the more worth replacing.
	from, fromErr := version.ParseGeneric(theirs)
	to, toErr := version.ParseGeneric(release.Version().Raftup)
	if fromErr == nil && toErr == nil && to.LessThan(from) {
		return fmt.Errorf("the cluster runs raftup %s, and this is the older %s: use a newer raftup", theirs, release.Version().Raftup)
	}
	return nil
}

func (u *Upgrade) moveOf(ctx context.Context, node spec.Node) (next move, needed bool) {
	next.node, needed = node, node.Software != u.target
	registered, machine := apistate.FindNode(u.registered, node.Name), u.cluster.Spec.Machine(node.Name)
	if registered != nil {
		next.drain = kubebuild.Minor(registered.Status.NodeInfo.KubeletVersion) != kubebuild.Minor(u.build.Version)
	}
	switch {
	case machine == nil:
		return next, needed && !u.restart
	case registered != nil && registered.Status.NodeInfo.Architecture != runtime.GOARCH:
		// Its executable has an ID of its own.
		next.overSSH = true
		return next, node.Software.Build != u.target.Build || u.cluster.Spec.Release != u.target.Release || !u.request.SSH.Current(*machine, registered.Status.NodeInfo.Architecture)
	}
	next.overSSH = node.Software.Release == ""
	if !needed && u.cluster.Spec.Upgrading {
		// An upgrade over SSH is recorded before it is made, and may have been cut short.
		report, err := keeperapi.InspectMachine.Call(ctx, keeperapi.Connect(u.cluster.Folder), node.Name)
		next.overSSH = err != nil || report.Software != u.target
	}
	return next, needed || next.overSSH
}

// Done reports whether there is nothing to do.
func (u *Upgrade) Done() bool {
	cluster := u.cluster.Spec
	return len(u.moves) == 0 && !u.restart && !cluster.Upgrading && cluster.Software() == u.target && (cluster.KubernetesPinned || !u.request.Kubernetes.Given())
}

func (u *Upgrade) checkNodes(ctx context.Context) (err error) {
	c := u.cluster
	for _, node := range c.Spec.Members() {
		registered := apistate.FindNode(u.registered, node.Name)
		problem := apistate.CheckNode(registered, time.Time{}, !c.Spec.Network.CustomCNI)
		switch {
		case node.Stopped:
			err = errors.Join(err, fmt.Errorf("%[1]s is stopped: run `raftup node start %[1]s`", node.Name))
		case problem != nil:
			err = errors.Join(err, fmt.Errorf("%s %w: bring it back, or remove it", node.Name, problem))
		case kubebuild.Minor(registered.Status.NodeInfo.KubeletVersion)+1 < kubebuild.Minor(u.build.Version):
			err = errors.Join(err, fmt.Errorf("%s still runs Kubernetes %s: first run `raftup upgrade` without a version", node.Name, registered.Status.NodeInfo.KubeletVersion))
		}
	}
	if err != nil {
		return err
	}
	var fetching []string
	for _, next := range u.moves {
		var problem error
		if machine := c.Spec.Machine(next.node.Name); next.overSSH {
			problem = u.request.SSH.Check(ctx, *machine, machineRoom)
		} else if machine != nil {
			fetching = append(fetching, machine.Name)
			if c.answeringRelease() == u.target.Release {
				problem = c.CheckMachine(ctx, machine.Name)
			}
		}
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", next.node.Name, problem))
		}
		if next.drain && !u.request.Force {
			err = errors.Join(err, c.checkReplaceable(ctx, next.node.Name))
		}
	}
	if err != nil {
		return err
	}
	return u.checkAgents(ctx, fetching)
}

// Plan says what Run does, one step to a line.
func (u *Upgrade) Plan() (lines []string) {
	cluster := u.cluster.Spec
	if !u.resumes() {
		lines = append(lines, "Take a backup.")
	}
	if u.restart {
		lines = append(lines, "Stop the sandboxes and start them again, which restarts their pods. The pods on machines keep running.")
	} else if cluster.Release != u.target.Release && !cluster.Detached {
		lines = append(lines, "Replace the keeper, which cuts connections to the API and to published ports for a moment.")
	}
	for _, next := range u.moves {
		how, pods := "", "Its pods keep running."
		if next.overSSH {
			how = " over SSH"
		}
		if next.drain {
			pods = "It is drained first."
		}
		lines = append(lines, fmt.Sprintf("Upgrade %s%s. %s", next.node.Name, how, pods))
	}
	if !u.restart {
		lines = append(lines, "Roll the add-ons' pods.")
	}
	return lines
}

// Kubernetes is the version that the cluster runs afterwards.
func (u *Upgrade) Kubernetes() string { return u.build.Version }
