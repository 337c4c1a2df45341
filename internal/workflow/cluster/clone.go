package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/ranges"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
)

// Source is the snapshot that a clone is made of.
type Source struct {
	// Name is a stored snapshot's, or else a file's path, or "-" for Stdin.
	Name  string
	Stdin io.Reader
}

type cloning struct {
	*creation
	source Source
	// snapshot is open until it has been copied.
	snapshot *snapshot.Snapshot
	// booted parts what the origin did from what the clone does.
	booted  time.Time
	syncing errgroup.Group
}

func (c *cloning) coldStart() coldStart {
	return coldStart{steps: c.steps, close: c.closeSnapshot, checks: []progress.Step{
		{Run: c.checkName},
		{Title: "Checking the snapshot", Run: c.openSnapshot},
		{Title: "Checking this machine", Run: c.plan},
	}}
}

func (c *cloning) steps() []progress.Step {
	steps := []progress.Step{
		{Title: "Copying the snapshot", Run: func(ctx context.Context) error { return c.copySnapshot(ctx, c.makeKeys) }},
		{Run: c.storeExecutable},
	}
	return append(append(steps, c.bootSteps()...),
		progress.Step{Title: "Waiting for the workloads", Run: c.awaitWorkloads},
		progress.Step{Run: func(context.Context) error { return c.syncing.Wait() }},
	)
}

func (c *cloning) bootSteps() []progress.Step {
	return append([]progress.Step{
		{Title: "Starting the control plane", Run: c.boot},
		{Run: c.releaseLeases},
		{Run: c.renewEncryptedTokens},
		{Run: c.dropMachines},
		{Run: c.allowWhatNeedsRoot},
		{Run: c.replaceRegistryNotice},
	}, c.readySteps(c.Spec.Nodes, !c.Spec.Network.CustomCNI)...)
}

func (c *cloning) openSnapshot(ctx context.Context) (err error) {
	snapshots, name := snapshot.Store{Home: c.Folder.Home}, c.source.Name
	switch {
	case name == "-":
		c.snapshot, err = snapshots.Import(ctx, c.source.Stdin, c.accept)
	case snapshots.Has(name):
		if c.snapshot, err = snapshots.Open(ctx, name); err == nil {
			err = c.accept(c.snapshot.Manifest)
		}
	default:
		var file *os.File
		if file, err = snapshot.OpenFile(name); errors.Is(err, fs.ErrNotExist) && !strings.Contains(name, "/") {
			return fmt.Errorf("there is no snapshot or file named %q: see `raftup snapshot list`", name)
		} else if err == nil {
			defer file.Close()
			c.snapshot, err = snapshots.Import(ctx, file, c.accept)
		}
	}
	if errors.Is(err, filetree.ErrDamaged) {
		err = fmt.Errorf("%w: get another copy, or save it anew", err)
	}
	if err == nil {
		c.origin, err = c.snapshot.Manifest, c.snapshot.Fit()
	}
	if err != nil {
		return fmt.Errorf("cannot use the snapshot %q: %w", name, err)
	}
	return nil
}

// accept refuses a snapshot that this executable cannot run.
func (c *cloning) accept(manifest snapshot.Manifest) error {
	if manifest.Architecture != runtime.GOARCH {
		return fmt.Errorf("its images are for %q, and this machine is %s", manifest.Architecture, runtime.GOARCH)
	}
	return checkNotNewer(manifest.Cluster.KubernetesVersion)
}

func (c *cloning) closeSnapshot() {
	if c.snapshot == nil {
		return
	}
	if err := c.snapshot.Close(); err != nil {
		c.report.Warnf("the unpacked snapshot stays until the next `raftup snapshot save` or `delete`: %v", err)
	}
	c.snapshot = nil
}

func (c *cloning) plan(ctx context.Context) error {
	if had := len(c.origin.Cluster.Nodes); c.request.WorkersGiven && len(c.Spec.Nodes) < had {
		return fmt.Errorf("a clone has at least the %d workers of its snapshot, which hold its pods and volumes: run `raftup node remove` afterwards", had-1)
	}
	clone, err := c.snapshot.Plan(*c.Spec)
	if err != nil {
		return err
	}
	c.Spec, c.unplacedPorts = &clone.Cluster, clone.Ports
	if c.build, err = c.adoptBuild(ctx, c.Spec, c.request.Kubernetes); err != nil {
		return err
	}
	if c.Spec.Release, err = release.ID(); err != nil {
		return err
	}
	for _, warning := range clone.Warnings {
		c.report.Warnf("%s", warning)
	}
	// Every Service and certificate holds an address, so the ranges cannot move.
	_, err = ranges.Choose(c.Spec.Network)
	if clash, found := errors.AsType[*ranges.OverlapError](err); found {
		c.report.Warnf("%v, so the clone's pods cannot reach those addresses outside", clash)
	} else if err != nil {
		return err
	}
	return c.fitToMachine()
}

// copySnapshot leaves the disk to be flushed meanwhile, which c.syncing waits for.
func (c *cloning) copySnapshot(ctx context.Context, makeKeys func() (snapshot.CloneKeys, error)) error {
	if err := c.snapshot.Restore(ctx, c.Folder.Dir); err != nil {
		return fmt.Errorf("copy the snapshot: %w", err)
	}
	restored := c.snapshot
	// An unpacked file has given the clone its files, and must not keep second names for them.
	c.closeSnapshot()
	if err := checkFormats(ctx, c.Folder, c.Spec); err != nil {
		return fmt.Errorf("this raftup cannot run the snapshot's cluster:\n%w", err)
	}
	if err := c.settleClonedVolumes(); err != nil {
		return err
	}
	if err := restored.Rekey(ctx, c.Folder.Dir, makeKeys); err != nil {
		return err
	}
	// The keeper then removes the Hosts of the origin's machines, and lets none of them in.
	if err := c.Folder.SaveHosts(home.Hosts{Ahead: len(c.origin.Machines) > 0}); err != nil {
		return err
	}
	dir := c.Folder.Dir
	c.syncing.Go(func() error { return disk.SyncTree(ctx, dir) })
	c.booted = time.Now()
	return nil
}
