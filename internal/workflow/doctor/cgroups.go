package doctor

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/linux/userns"

	"github.com/kballard/go-shellquote"
)

func checkCgroups(Needs) checkup.Finding {
	missing, err := cgroup.Missing()
	if err != nil {
		return failed(err, "mount /proc and "+cgroup.Mountpoint)
	} else if len(missing) > 0 {
		return failed(fmt.Errorf("these controllers are off: %s", strings.Join(missing, ", ")),
			"add cgroup_enable="+strings.Join(missing, " cgroup_enable=")+" to the kernel's command line, and reboot")
	}
	version := "v1"
	if cgroup.Unified() {
		version = "v2"
	}
	if systemd.GivesScopes() {
		return checkScope(version)
	}
	parent, err := cgroup.Parent()
	if err != nil {
		return failed(err, fmt.Sprintf("run `echo +%s | sudo tee %s/cgroup.subtree_control`; in a container, first move its processes into a child cgroup",
			strings.Join(cgroup.Required(), " +"), cgroup.Mountpoint))
	}
	for _, dir := range parent.Dirs {
		switch err := unix.Access(dir, unix.W_OK); {
		case errors.Is(err, unix.EROFS):
			return failed(fmt.Errorf("%s is read-only", dir), "if this is a container, make it a privileged one")
		case err != nil && systemd.Running() && cgroup.Unified():
			return mendable(errors.New("no systemd of your own runs, which would delegate a cgroup to you"), lingerCommand(), "")
		case err != nil:
			executable, _ := os.Executable() // The cgroups have been read from /proc too.
			return mendable(fmt.Errorf("no cgroup is delegated to you: %s is not yours", dir), "sudo "+shellquote.Join(executable)+" doctor delegate $$", " in this shell")
		}
	}
	return ok("%s, below the caller's cgroup", version)
}

func checkScope(version string) checkup.Finding {
	if !userns.Unprivileged() {
		return ok("%s, in a scope from systemd", version)
	}
	if missing := (cgroup.Group{Dirs: []string{cgroup.Mountpoint + systemd.UserCgroup()}}).Lacks(); len(missing) > 0 {
		const folder = "/etc/systemd/system/user@.service.d"
		return mendable(fmt.Errorf("systemd does not delegate these controllers to you: %s", strings.Join(missing, ", ")),
			fmt.Sprintf(`sudo mkdir -p %s && printf '[Service]\nDelegate=%s\n' | sudo tee %[1]s/raftup.conf && sudo systemctl daemon-reload && systemctl --user daemon-reexec`,
				folder, strings.Join(cgroup.Required(), " ")), "")
	}
	return ok("%s, in a scope from your own systemd", version)
}

// Delegate gives the user behind sudo a cgroup, and moves one of their processes into it.
func Delegate(pid int) error {
	user := caller.Current()
	if err := caller.RequireRoot(); err != nil {
		return err
	}
	var process unix.Stat_t
	if unix.Stat(fmt.Sprint("/proc/", pid), &process) != nil || int(process.Uid) != user.UID || user.UID == 0 {
		return fmt.Errorf("process %d is not one of the user who called sudo: give the id of your shell, which is $$", pid)
	}
	parent, err := cgroup.Parent()
	if err != nil {
		return err
	}
	group := parent.Child(fmt.Sprint("raftup-user-", user.UID))
	if err := group.HandOver(user.UID, user.GID); err != nil {
		return err
	}
	return group.Child(cgroup.HandedLeaf).Join(pid)
}
