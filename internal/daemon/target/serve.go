// Package target is the side of enrolment that runs on the machine, as root:
// it examines the machine, makes it a node, and undoes that.
package target

import (
	"context"
	"io"
	"time"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/release"
)

// Serve answers enroll and unenroll until its input ends. examineSystem says whether this machine can be a node at all.
func Serve(ctx context.Context, in io.Reader, out io.Writer, examineSystem func() []checkup.Finding) error {
	if err := caller.RequireRoot(); err != nil {
		return err
	}
	s, all := &session{examineSystem: examineSystem, stopAnswering: func() {}}, machineapi.Handlers{}
	machineapi.Checksum.Handle(all, func(context.Context, rpc.Nothing) (string, error) { return download.Sum(self) })
	machineapi.Clock.Handle(all, func(context.Context, rpc.Nothing) (time.Time, error) { return time.Now(), nil })
	machineapi.Examine.Handle(all, s.examine)
	machineapi.MakeKeys.Handle(all, func(context.Context, rpc.Nothing) (machineapi.Keys, error) { return makeKeys() })
	machineapi.Helper.Handle(all, func(_ context.Context, name string) ([]byte, error) { return release.PackedHelper(name) })
	machineapi.Install.Handle(all, s.install)
	machineapi.Trouble.Handle(all, func(ctx context.Context, _ rpc.Nothing) (machineapi.Diagnosis, error) { return diagnose(ctx), nil })
	machineapi.EndPods.Handle(all, s.endPods)
	machineapi.Uninstall.Handle(all, Remove)
	defer s.resumePods()
	return machineapi.Serve(ctx, in, out, all)
}

// session is what lasts from one call to the next.
type session struct {
	examineSystem func() []checkup.Finding
	stopAnswering func()
	ending        *podEnding
}
