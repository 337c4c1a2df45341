package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// wakePatience is how long a spare may take to serve before it counts as damaged.
const wakePatience = 10 * time.Second

// takeSpare leaves the cluster locked if it has taken one. It also returns the slots that need a new spare.
func (c *creation) takeSpare(ctx context.Context) (taken bool, vacant []home.Slot, err error) {
	slots, _ := c.Folder.Home.Slots() // What cannot be read is not taken.
	stamp := sync.OnceValue(c.stamp)
	for _, slot := range slots {
		own, fits, outdated := c.judge(slot, stamp())
		if !outdated && (taken || !fits) {
			continue
		}
		unlock, busy := disk.TryLock(slot.Dir())
		if busy != nil {
			continue
		}
		if again, _ := stampOf(slot); again == own {
			// Whatever happens next, no other create takes this one.
			err = disk.RemoveFile(slot.Spare().StampFile())
			if vacant = append(vacant, slot); err == nil && !outdated {
				taken, err = c.adoptSpare(ctx, slot.Spare())
			}
		}
		if unlock(); err != nil {
			return false, vacant, err
		}
	}
	return taken, vacant, nil
}

// judge returns a spare's stamp. The spare is outdated if it is not ready, or if it was asked for as this cluster is, and yet does not fit.
func (c *creation) judge(slot home.Slot, stamp string) (own string, fits, outdated bool) {
	stored, err := loadRecipe(slot)
	if err != nil {
		return "", false, false
	}
	own, ready := stampOf(slot)
	return own, own == stamp, !ready || own != stamp && spec.Alike(*stored, c.recipe)
}

// stampOf reports whether the slot has a spare that this release may take.
func stampOf(slot home.Slot) (stamp string, ready bool) {
	content, stampErr := os.ReadFile(slot.Spare().StampFile())
	cluster, loadErr := slot.Spare().Load()
	own, err := release.ID()
	if cmp.Or(stampErr, loadErr, err) != nil || cluster.Release != own || !slot.Spare().Paused() {
		return "", false
	}
	return string(content), true
}

// adoptSpare removes a spare that turns out to be damaged, and leaves the name free then.
func (c *creation) adoptSpare(ctx context.Context, spare home.Cluster) (taken bool, err error) {
	was, err := spare.Load()
	if err != nil {
		return false, nil
	}
	planned, err := c.Spec.Copy()
	if err != nil {
		return false, err
	}
	c.Spec.ID = was.ID
	if err := c.moveIn(ctx, spare); err != nil {
		return false, err
	}
	damage := c.report.Run(ctx, progress.Step{Title: "Resuming a spare", Run: c.awaitSpare})
	if damage == nil {
		return true, nil
	}
	defer c.Close()
	undoing, cancel := patience.Afterwards(ctx)
	defer cancel()
	if err := cmp.Or(c.destroy(undoing, 0), context.Cause(ctx)); err != nil {
		return false, err
	}
	c.report.Warnf("a spare was damaged, so the cluster starts from cold: %v", damage)
	*c.Spec = *planned
	return false, nil
}

// moveIn is claimName for a spare's folder. Until it is complete again, a crash leaves a cluster that delete removes.
func (c *creation) moveIn(ctx context.Context, spare home.Cluster) error {
	unlock, err := c.Folder.Home.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Lstat(c.Folder.Dir); err == nil {
		return c.nameInUse()
	} else if err := c.placePorts(); err != nil {
		return err
	}
	// The lock goes with the folder.
	if c.unlock, err = spare.Lock(ctx); err != nil {
		return err
	}
	if err = spare.Save(c.Spec); err == nil {
		err = disk.Rename(spare.Dir, c.Folder.Dir)
	}
	if err != nil {
		c.Close()
	}
	return err
}

func (c *creation) awaitSpare(ctx context.Context) error {
	ctx, cancel := patience.Limit(ctx, wakePatience, 0)
	defer cancel()
	// An earlier release, which knows no spares, may have pruned the executable.
	if err := errors.Join(c.storeExecutable(ctx), identity.RenewKubeconfigs(c.Folder, c.Spec, func(error) {})); err != nil {
		return err
	} else if err := c.wake(ctx); err != nil {
		return err
	}
	var checks errgroup.Group
	checks.Go(func() error { return c.awaitControlPlane(ctx) })
	checks.Go(func() error { return c.awaitNodes(ctx, c.Spec.Nodes, c.hasNetwork()) })
	if c.hasNetwork() {
		checks.Go(func() error { return c.awaitDNS(ctx, c.Spec.Nodes) })
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	for _, node := range c.Spec.Nodes {
		for _, program := range inspectNode(c.Folder, node, nil).Processes {
			if program.PID == 0 || program.Restarts > 0 {
				return fmt.Errorf("%s has ended on %s", program.Name, node.Name)
			}
		}
	}
	return nil
}

// refill starts the replacements, which outlive this command.
func (c *creation) refill(slots []home.Slot) {
	for _, slot := range slots {
		if err := startRefill(slot); err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.report.Warnf("the spare %s is not replaced: %v", slot.ID, err)
		}
	}
}

func startRefill(slot home.Slot) error {
	log, err := os.OpenFile(slot.LogFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := keepFilesFromChildren(); err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", "spare", RefillCommand, slot.ID)
	cmd.Args[0], cmd.Dir, cmd.Stdout, cmd.Stderr = release.Executable, "/", log, log
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), home.Variable+"="+string(slot.Home)), &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}
