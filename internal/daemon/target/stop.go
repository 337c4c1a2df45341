package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/daemon/changeover"
	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/network/floating"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/local"
	"raftup.dev/raftup/internal/volume/loop"
)

// stopNode ends the pods in good order, then the agent with stopAgent, and then all that is left.
func stopNode(ctx context.Context, stopAgent func(context.Context) error) error {
	if err := endPods(ctx); err != nil {
		return err
	}
	if err := stopAgent(ctx); err != nil {
		podstop.Resume()
		return err
	}
	return stopPrograms(ctx)
}

// endAgent gives it a moment to hand over the floating addresses, which another control plane would otherwise wait for.
func endAgent(ctx context.Context) error {
	moment, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_ = agentRecord().Stop(moment, syscall.SIGTERM) // It is killed next.
	return agentRecord().Stop(ctx, syscall.SIGKILL)
}

// stopPrograms kills the node's programs and pods, and undoes their mounts.
func stopPrograms(ctx context.Context) error {
	kill := func(name string) error { return nodefs.Self.Program(name).Stop(ctx, syscall.SIGKILL) }
	if err := errors.Join(kill(nodefs.Agent), changeover.Abort(ctx), kill(nodefs.Kubelet), kill(nodefs.Proxy)); err != nil {
		return err
	}
	if nodefs.Self.Program(nodefs.Containerd).Running() {
		_ = removePods(ctx) // What it leaves is killed below.
	}
	if err := errors.Join(kill(nodefs.Containerd), kill(nodefs.Scheduler), kill(nodefs.ControllerManager), kill(nodefs.APIServer), kill(nodefs.Etcd)); err != nil {
		return err
	}
	pods := podCgroup()
	killAll(append(shims(), members(pods)...))
	defer loop.FreeOrphans()
	local.ReleaseAllDevices()
	return errors.Join(floating.RemoveAll(), pods.Remove(ctx), unmountBelow(nodefs.KubeletDir, nodefs.RunDir, nodefs.ContainerdDir))
}

// podCgroup is the kubelet's. The preflight saw to it that the machine has no other kubelet.
func podCgroup() cgroup.Group {
	v2, _ := filepath.Glob(cgroup.Mountpoint + "/kubepods")
	v1, _ := filepath.Glob(cgroup.Mountpoint + "/*/kubepods")
	if cgroup.Unified() {
		return cgroup.Group{Dirs: v2}
	}
	return cgroup.Group{Dirs: v1}
}

func members(group cgroup.Group) (pids []string) {
	for _, dir := range group.Dirs {
		// A cgroup that goes away meanwhile has no members.
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) == "cgroup.procs" {
				listed, _ := os.ReadFile(path)
				pids = append(pids, strings.Fields(string(listed))...)
			}
			return nil
		})
	}
	return pids
}

// shims goes by the folder of the file that a process runs, which spares those of any other containerd.
func shims() (pids []string) {
	own, err := filepath.EvalSymlinks(nodefs.ProgramsDir)
	if err != nil {
		return nil
	}
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, program := range programs {
		// The sandboxes of a cluster on this machine run theirs under the same path.
		if other, _ := os.Readlink(filepath.Dir(program) + "/ns/pid"); other != namespace {
			continue
		}
		// That of an earlier release may have been removed, which adds to its name.
		if path, _ := os.Readlink(program); strings.HasPrefix(path, own+"/") && strings.HasPrefix(filepath.Base(path), "containerd-shim-runc-v2") {
			pids = append(pids, filepath.Base(filepath.Dir(program)))
		}
	}
	return pids
}

func killAll(pids []string) {
	for _, text := range pids {
		// A process of another PID namespace is listed as 0.
		if pid, err := strconv.Atoi(text); err == nil && pid > 1 {
			_ = unix.Kill(pid, unix.SIGKILL) // It may have ended.
		}
	}
}

// unmountBelow leaves a mount at one of the folders themselves, which may be the administrator's.
func unmountBelow(dirs ...string) error {
	for _, dir := range dirs {
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			continue
		}
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
		if err != nil {
			return err
		}
		mounts = slices.DeleteFunc(mounts, func(mount *mountinfo.Info) bool { return mount.Mountpoint == dir })
		// Outer mounts go first, with all that is in them.
		slices.SortStableFunc(mounts, func(a, b *mountinfo.Info) int { return len(a.Mountpoint) - len(b.Mountpoint) })
		for _, mount := range mounts {
			if err := unmount(mount.Mountpoint); err != nil {
				return err
			}
		}
	}
	return nil
}

// unmount makes the tree private first. Otherwise, for a folder of the machine
// that is bound here, the mounts inside the original would go too.
func unmount(path string) error {
	err := unix.Mount("", path, "", unix.MS_REC|unix.MS_PRIVATE, "")
	if err == nil {
		err = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("unmount %s: %w", path, err)
	}
	return nil
}
