package target

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/disk"
	"raftup.dev/raftup/internal/nodefs"
	"raftup.dev/raftup/internal/process"
	"raftup.dev/raftup/internal/service"
	"raftup.dev/raftup/internal/systemd"
)

// agentManager keeps the agent running. Stopping the agent leaves the other programs and the pods.
type agentManager interface {
	describe() string
	running() bool
	restart(context.Context) error
	// stop also keeps it from starting at boot.
	stop(context.Context) error
}

func manager() agentManager {
	if systemd.Running() {
		return unit{}
	}
	return detached{}
}

const searchPath = "PATH=" + nodefs.BinDir + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func agentRecord() process.Record { return nodefs.Self.Program(nodefs.Agent) }

// prepareStart keeps earlier crashes from being taken for those of this start.
func prepareStart() error {
	errs := []error{os.MkdirAll(nodefs.RecordsDir, 0o755), os.MkdirAll(nodefs.LogDir, 0o755)}
	for _, name := range nodefs.Programs {
		errs = append(errs, nodefs.Self.Program(name).ForgetCrashes())
	}
	return errors.Join(errs...)
}

type unit struct{}

const (
	unitName = "raftup-node.service"
	unitFile = "/etc/systemd/system/" + unitName
)

func (unit) text() string {
	return fmt.Sprintf(`# Written by raftup enroll, and removed by raftup unenroll.
[Unit]
Description=raftup node
After=network.target
RequiresMountsFor=%s %s %s
StartLimitIntervalSec=0

[Service]
Environment=%s HOME=/root %s
ExecStart=%s agent
StandardOutput=append:%s
Restart=always
RestartSec=1
# The next agent adopts the node's programs, and pods run on.
KillMode=process
OOMPolicy=continue
Delegate=yes
TasksMax=infinity
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`, nodefs.BinDir, nodefs.StateDir, nodefs.KubeletDir, searchPath, agentRecord().ClaimVariable(), nodefs.Executable, agentRecord().LogFile)
}

func (unit) describe() string { return "install, enable and start " + unitFile }

func (unit) running() bool { return exists(unitFile) && agentRecord().Running() }

func (u unit) restart(ctx context.Context) error {
	if err := errors.Join(prepareStart(), disk.WriteFile(unitFile, []byte(u.text()), 0o644)); err != nil {
		return err
	}
	return systemctl(ctx, "daemon-reload", "enable "+unitName, "restart "+unitName)
}

func (unit) stop(ctx context.Context) error {
	if !exists(unitFile) {
		return nil
	}
	if err := systemctl(ctx, "disable --now "+unitName); err != nil {
		return err
	}
	if err := os.Remove(unitFile); err != nil {
		return err
	}
	return systemctl(ctx, "daemon-reload")
}

func systemctl(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if output, err := exec.CommandContext(ctx, "systemctl", strings.Fields(command)...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s (%w): %s", command, err, strings.TrimSpace(string(output)))
		}
	}
	return nil
}

// detached stands in for systemd with a process that runs Supervise.
type detached struct{}

func (detached) record() process.Record {
	record := agentRecord()
	record.Name = "supervisor"
	return record
}

func (detached) describe() string { return "start the agent detached, as there is no systemd" }

func (d detached) running() bool { return d.record().Running() && agentRecord().Running() }

func (d detached) restart(ctx context.Context) error {
	if err := errors.Join(d.stop(ctx), prepareStart()); err != nil {
		return err
	}
	// It must not hold the SSH session's pipes open.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	supervisor := exec.Command(nodefs.Executable, "machine", "supervise")
	supervisor.Env = []string{searchPath, "HOME=/root"}
	if err := d.record().Start(supervisor); err != nil {
		return err
	}
	// Until it holds its lock, nobody could find it to stop it.
	alive, ended := context.WithCancelCause(ctx)
	go func() { ended(fmt.Errorf("its supervisor has ended: %w", supervisor.Wait())) }()
	return service.Await(alive, func(context.Context) bool { return d.record().Running() })
}

func (d detached) stop(ctx context.Context) error {
	return errors.Join(d.record().Stop(ctx, syscall.SIGKILL), agentRecord().Stop(ctx, syscall.SIGKILL))
}

var errNotEnrolled = errors.New("this machine is not enrolled in a cluster")

// Start starts the agent of an enrolled machine, unless it runs.
func Start(ctx context.Context) error {
	if !exists(recordFile) {
		return errNotEnrolled
	} else if manager().running() {
		return nil
	}
	return manager().restart(ctx)
}

// Supervise keeps the agent running until ctx ends.
func Supervise(ctx context.Context) error {
	if !exists(recordFile) {
		return errNotEnrolled
	}
	agentRecord().Supervise(ctx, func() (*exec.Cmd, error) {
		agent := exec.Command(nodefs.Executable, "agent")
		return agent, agentRecord().Start(agent)
	})
	return nil
}
