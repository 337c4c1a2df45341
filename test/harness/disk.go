package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/volume/loop"
)

// Disk is an ext4 filesystem in a sparse file, which a test can fill or cut the power of without touching the machine's.
type Disk struct {
	// Dir is its mount point.
	Dir   string
	image string
	size  int64
}

// NewDisk mounts a new one at dir until the test ends.
func NewDisk(t testing.TB, dir string, size int64) *Disk {
	t.Helper()
	image, err := os.CreateTemp(Scratch(), "disk-")
	Must(t, err)
	Must(t, errors.Join(image.Truncate(size), image.Close(), os.MkdirAll(dir, 0o755)))
	d := &Disk{Dir: dir, image: image.Name(), size: size}
	Run(exec.Command("mkfs.ext4", "-q", "-m", "0", d.image)).OK(t)
	d.mount(t)
	t.Cleanup(func() {
		d.unmount(t)
		Must(t, os.Remove(d.image))
	})
	return d
}

// NewStateDisk moves the state folder onto a new Disk. The test cannot be parallel.
func NewStateDisk(t testing.TB, size int64) *Disk {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "mount-")
	Must(t, err)
	d := NewDisk(t, dir, size)
	t.Setenv(home.Variable, filepath.Join(dir, "home"))
	return d
}

// mount waits until the kernel has let go of an earlier mount, which it would otherwise use again.
func (d *Disk) mount(t testing.TB) {
	Eventually(t, "the disk's device to be free", func() error {
		loop.FreeOrphans()
		if devices := Run(exec.Command("losetup", "--associated", d.image)).OK(t); devices != "" {
			return errors.New(devices)
		}
		return nil
	})
	Run(exec.Command("mount", "-o", "loop", d.image, d.Dir)).OK(t)
}

// unmount waits, since a loop device that still has a volume's file keeps the disk busy.
func (d *Disk) unmount(t testing.TB) {
	Eventually(t, "the disk to be unused", func() error {
		loop.FreeOrphans()
		return unix.Unmount(d.Dir, 0)
	})
}

func (d *Disk) ballast() string { return filepath.Join(d.Dir, "ballast") }

// Fill takes every block that is free now.
func (d *Disk) Fill(t testing.TB) {
	t.Helper()
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE, 0o600)
	Must(t, err)
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), 0, 0, d.size); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk ended with %v", err)
	}
}

// Free gives back what Fill took.
func (d *Disk) Free(t testing.TB) { Must(t, os.Remove(d.ballast())) }

// CutPower loses all that was not synced to a state disk, ends its clusters and the given commands, and mounts it again.
func (d *Disk) CutPower(t testing.TB, commands ...*os.Process) {
	t.Helper()
	var groups []cgroup.Group
	clusters, err := Home().Clusters()
	Must(t, err)
	for _, cluster := range clusters {
		if group, err := cgroup.Load(cluster.CgroupFile()); err == nil {
			groups = append(groups, group)
		}
	}
	d.loseWrites(t)
	for _, command := range commands {
		_ = command.Kill() // It may have ended.
	}
	Eventually(t, "the disk's clusters to end", func() error { return d.killClusters(groups) })
	for _, group := range groups {
		Must(t, group.Remove(t.Context()))
	}
	d.unmount(t)
	d.mount(t)
}

// loseWrites shuts the filesystem down without a flush of its journal.
func (d *Disk) loseWrites(t testing.TB) {
	const shutdown, noLogFlush = 0x8004587d, 2
	root, err := os.Open(d.Dir)
	Must(t, err)
	// On any other filesystem, this would cut the power of the machine's own.
	if mounted, err := mountinfo.Mounted(d.Dir); !mounted {
		t.Fatalf("%s is not the test's disk: %v", d.Dir, err)
	}
	Must(t, errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush), root.Close()))
}

// killClusters goes by the executable, which each cluster's init runs from this disk. The test's PID namespace holds only its own processes.
func (d *Disk) killClusters(groups []cgroup.Group) (left error) {
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, program := range programs {
		if path, _ := os.Readlink(program); strings.HasPrefix(path, d.Dir+"/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(program)))
			_ = unix.Kill(pid, unix.SIGKILL)
			left = fmt.Errorf("%s still runs", path)
		}
	}
	for _, group := range groups {
		_ = group.ThawAll() // A snapshot may have frozen it.
	}
	return left
}
