package changeover

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Command is the hidden subcommand of `raftup agent` that calls Serve.
const Command = "changeover"

const (
	failureFile   = nodefs.RunDir + "/changeover-failure.json"
	failureFormat = 1
)

// Failure is the last one since the node booted.
type Failure struct {
	FormatVersion int `json:"formatVersion"`
	// Stamp is that of the configuration that was wanted.
	Stamp string `json:"stamp"`
	Cause string `json:"cause"`
}

// LastFailure is empty if there was none.
func LastFailure() Failure {
	if failure, err := disk.ReadJSON[Failure](failureFile, failureFormat); err == nil {
		return *failure
	}
	return Failure{}
}

// Record notes how the attempt at a configuration has ended.
func Record(wanted nodeconfig.Config, outcome error) error {
	if outcome == nil {
		return disk.RemoveFile(failureFile)
	}
	return disk.WriteJSON(failureFile, Failure{failureFormat, wanted.Stamp(), outcome.Error()})
}

func record() process.Record {
	record := nodefs.Self.Program(nodefs.Agent)
	record.Name, record.RunDir = Command, nodefs.RunDir
	return record
}

// UnderWay reports whether a changeover is, whoever has begun it.
func UnderWay() bool {
	unlock, err := disk.TryLock(lockDir)
	if err == nil {
		unlock()
	}
	return errors.Is(err, syscall.EWOULDBLOCK) || record().Running()
}

// Abort ends a detached changeover, which would take a node that is being stopped for one that fails.
func Abort(ctx context.Context) error { return record().Stop(ctx, syscall.SIGKILL) }

// Detach is Run for the agent itself, in a process that outlasts it. It returns only if the agent does.
func Detach(wanted nodeconfig.Config) error {
	input, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", "agent", Command)
	cmd.Args[0], cmd.Stdin = nodefs.Executable, bytes.NewReader(input)
	if err := record().Start(cmd); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("its changeover has ended: %w", err)
	}
	return nil
}

// Serve is that process.
func Serve(ctx context.Context, input io.Reader) error {
	var wanted nodeconfig.Config
	if err := json.NewDecoder(input).Decode(&wanted); err != nil {
		return err
	}
	return Record(wanted, Run(ctx, wanted, nodefs.Self.Program(nodefs.Agent).Replace))
}
