package target

import (
	"context"
	"errors"
	"fmt"

	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/state/nodefs"
)

// unit has systemd keep the agent running.
type unit struct{}

const agentUnit = systemd.Unit("raftup-node.service")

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
# An agent that is frozen is replaced too.
WatchdogSec=90
WatchdogSignal=SIGKILL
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

func (unit) describe() string { return "install, enable and start " + agentUnit.Path() }

func (unit) running() bool { return agentUnit.Enabled() && agentRecord().Running() }

func (u unit) restart(ctx context.Context) error {
	if err := errors.Join(prepareStart(), agentUnit.Install(ctx, u.text())); err != nil {
		return err
	}
	return agentUnit.Restart(ctx)
}

func (unit) stop(ctx context.Context) error { return agentUnit.Stop(ctx) }

func (u unit) remove(ctx context.Context) error {
	if err := u.stop(ctx); err != nil {
		return err
	}
	return agentUnit.Remove(ctx)
}

func (unit) crashes(ctx context.Context) int {
	count, _ := agentUnit.Restarts(ctx) // Without an answer, the wait goes on.
	return count
}

// Shutdown is run whenever the unit stops. If that is because the machine is going
// down, it lets the pods end in good order while their volumes and network are there.
func Shutdown(ctx context.Context) error {
	if err := requireEnrolled(); err != nil {
		return err
	}
	if down, err := systemd.GoingDown(ctx); !down {
		return err
	}
	return stopNode(ctx, endAgent)
}
