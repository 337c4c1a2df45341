package target

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/state/nodefs"
)

// agentManager keeps the agent running. Stopping the agent leaves the other programs and the pods.
type agentManager interface {
	describe() string
	running() bool
	restart(context.Context) error
	stop(context.Context) error
	// remove stops it, and keeps it from starting at boot.
	remove(context.Context) error
	// crashes counts the agent's failures since restart.
	crashes(context.Context) int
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
	return errors.Join(d.record().Stop(ctx, syscall.SIGKILL), endAgent(ctx))
}

func (d detached) remove(ctx context.Context) error { return d.stop(ctx) }

func (detached) crashes(context.Context) int { return agentRecord().Crashes().InARow }

var errNotEnrolled = errors.New("this machine is not enrolled in a cluster")

// Start starts the agent of an enrolled machine, unless it runs.
func Start(ctx context.Context) error {
	if err := requireEnrolled(); err != nil || manager().running() {
		return err
	}
	return manager().restart(ctx)
}

// Stop ends the node's pods and programs, until Start or the next boot.
func Stop(ctx context.Context) error {
	if err := requireEnrolled(); err != nil {
		return err
	}
	return stopNode(ctx, manager().stop)
}

func requireEnrolled() error {
	if err := caller.RequireRoot(); err != nil || exists(recordFile) {
		return err
	}
	return errNotEnrolled
}

// Supervise keeps the agent running until ctx ends.
func Supervise(ctx context.Context) error {
	if err := requireEnrolled(); err != nil {
		return err
	}
	agentRecord().Supervise(ctx, func() (*exec.Cmd, error) {
		agent := exec.Command(nodefs.Executable, "agent")
		return agent, agentRecord().Start(agent)
	})
	return nil
}
