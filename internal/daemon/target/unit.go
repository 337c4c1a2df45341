package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
)

// unit has systemd keep the agent running.
type unit struct{}

const (
	unitName = "raftup-node.service"
	unitFile = "/etc/systemd/system/" + unitName
)

func (unit) text() string {
	return fmt.Sprintf(`# Written by raftup enroll, and removed by raftup unenroll.
[Unit]
Description=raftup node
# Docker closes its FORWARD chain only if it is the one to turn forwarding on.
After=network.target docker.service
RequiresMountsFor=%[1]s %[2]s %[3]s %[4]s
StartLimitIntervalSec=0

[Service]
Environment=%[5]s HOME=/root
ExecStart=/bin/sh -c 'mkdir -p %[4]s && umask 077 && exec >>%[6]s 2>&1 && umask 022 && %[7]s exec %[8]s agent'
ExecStop=-%[8]s machine shutdown
# The pods' grace periods bound a shutdown.
TimeoutStopSec=infinity
Restart=always
RestartSec=1
# The next agent adopts the node's programs, and pods run on.
KillMode=process
OOMPolicy=continue
OOMScoreAdjust=-999
Delegate=yes
TasksMax=infinity
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`, nodefs.BinDir, nodefs.StateDir, nodefs.KubeletDir, nodefs.LogDir, searchPath, agentRecord().LogFile, agentRecord().ClaimVariable(), nodefs.Executable)
}

func (unit) describe() string { return "install, enable and start " + unitFile }

func (unit) running() bool {
	return exists(unitFile) && exists("/etc/systemd/system/multi-user.target.wants/"+unitName) && agentRecord().Running()
}

func (u unit) restart(ctx context.Context) error {
	if err := errors.Join(prepareStart(), disk.WriteFile(unitFile, []byte(u.text()), 0o644)); err != nil {
		return err
	}
	// Enabling also has systemd read its units again.
	return systemctl(ctx, "enable "+unitName, "restart "+unitName)
}

func (unit) stop(ctx context.Context) error {
	if !exists(unitFile) {
		return nil
	}
	return systemctl(ctx, "stop "+unitName)
}

func (unit) remove(ctx context.Context) error {
	if !exists(unitFile) {
		return nil
	}
	if err := systemctl(ctx, "disable --now "+unitName); err != nil {
		return err
	}
	_ = systemctl(ctx, "reset-failed "+unitName) // It is refused unless the unit has failed.
	if err := os.Remove(unitFile); err != nil {
		return err
	}
	return systemctl(ctx, "daemon-reload")
}

func (unit) crashes(ctx context.Context) int {
	count, _ := strconv.Atoi(ask(ctx, "show", "--property=NRestarts", "--value", unitName))
	return count
}

// Shutdown is run whenever the unit stops. If that is because the machine is going
// down, it lets the pods end in good order while their volumes and network are there.
func Shutdown(ctx context.Context) error {
	if err := requireEnrolled(); err != nil || ask(ctx, "is-system-running") != "stopping" {
		return err
	}
	return stopNode(ctx, func(ctx context.Context) error { return agentRecord().Stop(ctx, syscall.SIGKILL) })
}

// ask returns what systemctl prints, whatever its status.
func ask(ctx context.Context, args ...string) string {
	output, _ := exec.CommandContext(ctx, "systemctl", args...).Output()
	return strings.TrimSpace(string(output))
}

func systemctl(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if output, err := exec.CommandContext(ctx, "systemctl", strings.Fields(command)...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s (%w): %s", command, err, strings.TrimSpace(string(output)))
		}
	}
	return nil
}
