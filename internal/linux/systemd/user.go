package systemd

import (
	"fmt"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/userns"
)

// manager is the systemd that runs this process's units: the machine's for root, and otherwise the user's own.
type manager struct {
	// socket needs no D-Bus daemon, and answers to the very end of a shutdown.
	socket  string
	unitDir string
	// target is what starts with the manager.
	target string
}

func ownManager() manager {
	if !userns.Unprivileged() {
		return manager{socket: "/run/systemd/private", unitDir: "/etc/systemd/system", target: "multi-user.target"}
	}
	// Not XDG_CONFIG_HOME, which may be set in one shell and not in the next.
	home, _ := os.UserHomeDir() // Without it, a unit cannot be written.
	return manager{socket: fmt.Sprintf("/run/user/%d/systemd/private", userns.Self().UID), unitDir: filepath.Join("/", home, ".config", "systemd", "user"), target: "default.target"}
}

func (m manager) wantsDir() string { return filepath.Join(m.unitDir, m.target+".wants") }

// GivesScopes reports whether a systemd can give this process's clusters their cgroups. A user's own has controllers only on cgroup v2.
func GivesScopes() bool {
	_, err := os.Stat(ownManager().socket)
	return Running() && (!userns.Unprivileged() || err == nil && cgroup.Unified())
}

// UserCgroup is the path of the cgroup that the user's own systemd manages.
func UserCgroup() string {
	return fmt.Sprintf("/user.slice/user-%d.slice/user@%[1]d.service", userns.Self().UID)
}

// Lingers reports whether a user's own systemd runs from boot to shutdown, and not only while they are logged in.
func Lingers(name string) bool {
	_, err := os.Stat(filepath.Join("/var/lib/systemd/linger", name))
	return name != "" && err == nil
}
