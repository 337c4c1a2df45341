package enroll

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
)

// Reinstaller upgrades machines by enrolling them again, with the settings that they have.
type Reinstaller struct {
	Cluster *cluster.Cluster
	Options Options
	Report  *progress.Reporter
}

// Check logs in as Reinstall would.
func (r Reinstaller) Check(ctx context.Context, machine spec.Machine, room int64) error {
	s, err := logIn(ctx, r.Options.SSH, machine.SSH)
	if err != nil {
		return err
	}
	defer s.close()
	lines, err := s.conn.Run(ctx, "{ df -Pk "+nodefs.ReleasesDir+" || df -Pk /opt; } 2>/dev/null | tail -n 1")
	if err := cmp.Or(err, checkRoom(strings.Join(lines, " "), room)); err != nil {
		return err
	}
	program, err := s.executableFor(r.Options.Binary, "")
	if err != nil || program.architecture.Go == runtime.GOARCH {
		return err
	}
	// Only running it shows its version. It goes to a temporary folder.
	return s.serveExactly(ctx, program, func(string) {})
}

// Current takes a machine that raftup can manage for current, unless there is another executable to give it.
func (r Reinstaller) Current(machine spec.Machine, architecture string) bool {
	all, err := openExecutables(r.Options.Binary, "")
	if err != nil {
		return false // Check says why.
	}
	if program, err := all.of(architecture); err == nil {
		return program.release == machine.Software.Release
	}
	return machine.Software.Release != ""
}

// Reinstall is an enrolment that changes no setting.
func (r Reinstaller) Reinstall(ctx context.Context, machine spec.Machine) error {
	results, err := Run(ctx, r.Cluster, []Request{{SSH: machine.SSH, NodeName: machine.Name}}, r.Options, r.Report)
	if err == nil && results[0].Outcome == Failed {
		err = errors.New(results[0].Error)
	}
	return err
}
