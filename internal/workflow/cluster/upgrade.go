package cluster

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// UpgradeRequest says where an upgrade goes, beside this executable's release.
type UpgradeRequest struct {
	Kubernetes kubebuild.Wish
	// Force lets a drain end pods that have no controller.
	Force   bool
	Timeout time.Duration
	SSH     Reinstaller
}

// Reinstaller reaches the machines that cannot get a release through the cluster.
type Reinstaller interface {
	// Check fails unless Reinstall could log in, has an executable for the machine, and finds that many bytes free there.
	Check(ctx context.Context, machine spec.Machine, room int64) error
	// Current reports whether a machine of another architecture has the executable that it would get.
	Current(machine spec.Machine, architecture string) bool
	// Reinstall gives the machine the cluster's release and build, and restarts none of its pods.
	Reinstall(ctx context.Context, machine spec.Machine) error
}

// Upgrade is a checked plan. Its progress is in the description, so after a crash a new plan holds what is left.
type Upgrade struct {
	cluster *Cluster
	request UpgradeRequest
	target  spec.Software
	build   kubebuild.Build
	// restart is set for sandboxes of release 0.1.0, which cannot change while they run.
	restart      bool
	flagsChecked bool
	registered   []corev1.Node
	moves        []move
}

// move is one node's part.
type move struct {
	node           spec.Node
	drain, overSSH bool
}

// Run goes from node to node, and stops at the first that fails.
func (u *Upgrade) Run(ctx context.Context) error {
	c := u.cluster
	steps := []progress.Step{{Run: u.storePrograms}, {Run: u.checkFlags}}
	if !u.resumes() {
		steps = append(steps, progress.Step{Title: "Taking a backup", Run: u.takeBackup})
	}
	if err := c.report.Run(ctx, steps...); err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	steps = []progress.Step{{Title: "Replacing the keeper", Run: u.limited(u.switchKeeper)}}
	if c.Spec.Detached {
		steps = []progress.Step{{Run: u.sharePrograms}, {Run: u.limited(u.announce)}}
	} else if u.restart {
		steps = []progress.Step{{Title: "Stopping the sandboxes", Run: u.limited(c.stopSandboxes)}, {Run: u.limited(u.startAnew)}}
	}
	for _, next := range u.moves {
		steps = append(steps, progress.Step{Run: u.limited(func(ctx context.Context) error { return u.moveNode(ctx, next) })})
	}
	if !u.restart {
		steps = append(steps, progress.Step{Title: "Rolling the add-ons", Run: u.limited(u.rollAddons)})
	}
	if err := c.report.Run(ctx, append(steps, progress.Step{Run: u.finish})...); err != nil {
		return fmt.Errorf("%w\nThe other nodes were left alone. When that is mended, run the command again", err)
	}
	return nil
}

// resumes reports whether this very upgrade has begun before, and so has its backup.
func (u *Upgrade) resumes() bool {
	return u.cluster.Spec.Upgrading && u.cluster.Spec.Software() == u.target
}

// limited gives each step the whole of the time limit.
func (u *Upgrade) limited(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := withTimeout(ctx, u.request.Timeout, len(u.cluster.Spec.Nodes))
		defer cancel()
		return run(ctx)
	}
}

func (u *Upgrade) storePrograms(ctx context.Context) error {
	c := u.cluster
	if err := c.storeRelease(ctx, u.target.Release); err != nil {
		return err
	}
	for _, node := range u.registered {
		if architecture := node.Status.NodeInfo.Architecture; architecture != runtime.GOARCH && c.Spec.Machine(node.Name) != nil {
			if err := c.obtain(ctx, u.build, architecture, kubebuild.ProgramsOf(c.Spec.Machine(node.Name).Role == spec.ControlPlane)); err != nil {
				return err
			}
		}
	}
	return c.obtainForSandboxes(ctx, u.build)
}

func (u *Upgrade) takeBackup(ctx context.Context) error {
	path, err := backup.BeforeUpgrade.Add(u.cluster.Folder, func(file *os.File) error { return u.cluster.writeBackup(ctx, file) })
	if err == nil {
		u.cluster.report.Printf("The backup is %s.", path)
	}
	return err
}

// switchKeeper holds each sandbox on what it runs. It asks nothing of the old keeper, whose calls may be others.
func (u *Upgrade) switchKeeper(ctx context.Context) error {
	c := u.cluster
	for i, node := range c.Spec.Nodes {
		if c.Spec.Nodes[i].Software = c.Spec.Effective(node).Software; c.Spec.Nodes[i].Software == u.target {
			c.Spec.Nodes[i].Software = spec.Software{}
		}
	}
	c.Spec.Release, c.Spec.KubernetesBuild, c.Spec.Upgrading = u.target.Release, u.target.Build, true
	c.Spec.KubernetesPinned = c.Spec.KubernetesPinned || u.request.Kubernetes.Given()
	// The link comes first, since an old keeper must never start with the new description.
	if err := disk.Link(c.Folder.Home.ReleaseDir(u.target.Release), c.Folder.KeeperRelease()); err != nil {
		return err
	}
	if err := c.Folder.Save(c.Spec); err != nil {
		return err
	}
	c.renewAutostart(ctx)
	// One that is down starts from the link.
	if c.keeperRelease() != u.target.Release {
		if err := c.Folder.Keeper().Replace(ctx); err != nil {
			return err
		}
	}
	return c.boot(ctx)
}

func (u *Upgrade) finish(ctx context.Context) error {
	c := u.cluster
	// An earlier run may have ended between a node's change and this.
	for _, node := range c.Spec.Members() {
		if err := c.cordon(ctx, node.Name, forUpgrade, false); err != nil {
			return err
		}
	}
	if err := c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Upgrading, cluster.KubernetesVersion = false, u.build.Version
		return nil
	}); err != nil {
		return err
	}
	return pruneReleases(ctx, c.Folder.Home)
}
