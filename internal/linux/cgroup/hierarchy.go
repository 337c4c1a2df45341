// Package cgroup makes and removes a cluster's own cgroups, on cgroup v1 and v2.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Mountpoint is where the hierarchies are, on the host and in a sandbox.
const Mountpoint = "/sys/fs/cgroup"

// Unified reports whether the machine uses cgroup v2 alone.
func Unified() bool {
	var info unix.Statfs_t
	return unix.Statfs(Mountpoint, &info) == nil && info.Type == unix.CGROUP2_SUPER_MAGIC
}

// membership is a line of /proc/PID/cgroup. On v2 it has no controllers.
type membership struct {
	controllers []string
	path        string
}

// memberships leaves out the v2 hierarchy of a hybrid machine, which has no controllers.
func memberships(pid int, unified bool) ([]membership, error) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	if err != nil {
		return nil, err
	}
	return parseMemberships(string(data), unified), nil
}

func parseMemberships(text string, unified bool) []membership {
	var found []membership
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) == 3 && (fields[1] == "") == unified {
			controllers := strings.FieldsFunc(fields[1], func(r rune) bool { return r == ',' })
			found = append(found, membership{controllers, fields[2]})
		}
	}
	return found
}

// dir finds the membership's folder. In a container, a mount may show only part of a hierarchy.
func (m membership) dir(mounts []*mountinfo.Info) (string, bool) {
	for _, mount := range slices.Backward(mounts) {
		matches := mount.FSType == "cgroup2" && mount.Mountpoint == Mountpoint
		if len(m.controllers) > 0 {
			matches = mount.FSType == "cgroup" && slices.Contains(strings.Split(mount.VFSOptions, ","), m.controllers[0])
		}
		if relative, err := filepath.Rel(mount.Root, m.path); matches && err == nil && filepath.IsLocal(relative) {
			return filepath.Join(mount.Mountpoint, relative), true
		}
	}
	return "", false
}

// Of returns the cgroup that a process is in.
func Of(pid int) (Group, error) {
	members, err := memberships(pid, Unified())
	if err != nil {
		return Group{}, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(Mountpoint))
	if err != nil {
		return Group{}, err
	}
	var group Group
	for _, member := range members {
		if dir, found := member.dir(mounts); found {
			group.Dirs = append(group.Dirs, dir)
		}
	}
	if len(group.Dirs) == 0 {
		return Group{}, errors.New("no cgroup hierarchy is mounted at " + Mountpoint)
	}
	return group, nil
}

// Required lists the controllers without which the kubelet does not start.
func Required() []string {
	if Unified() {
		return []string{"cpu", "memory", "pids"}
	}
	return []string{"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"}
}

// Missing lists the required controllers that the machine lacks.
func Missing() ([]string, error) {
	var present []string
	if Unified() {
		present = readFields(Mountpoint, "cgroup.controllers")
	} else {
		members, err := memberships(os.Getpid(), false)
		if err != nil {
			return nil, err
		}
		for _, member := range members {
			present = append(present, member.controllers...)
		}
	}
	return without(Required(), present), nil
}

// Parent returns the cgroup under which this process can make a subtree.
// On v1 that is its own. On v2, a cgroup with processes cannot hand controllers
// down, so it is the nearest one that already does: no other cgroup is changed.
func Parent() (Group, error) {
	own, err := Of(os.Getpid())
	if err != nil || !Unified() {
		return own, err
	}
	for dir := own.Dirs[0]; strings.HasPrefix(dir, Mountpoint); dir = filepath.Dir(dir) {
		if len(without(Required(), readFields(dir, "cgroup.subtree_control"))) == 0 {
			return Group{Dirs: []string{dir}}, nil
		}
	}
	return Group{}, fmt.Errorf("no cgroup above this process hands down the controllers %s", strings.Join(Required(), ", "))
}

func without(all, drop []string) []string {
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(drop, name) })
}

// readFields treats a file that cannot be read as empty.
func readFields(dir, name string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.Fields(string(data))
}
