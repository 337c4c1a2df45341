package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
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
	for _, path := range []string{"/proc/self/exe", r.Options.Binary} {
		if architecture, err := release.ArchitectureOf(path); err == nil && architecture.Uname == s.architecture {
			return nil
		}
	}
	return fmt.Errorf("it is %s: give this release's executable for it with --binary", s.architecture)
}

// Current takes a machine that raftup can manage for current, unless there is another executable to give it.
func (r Reinstaller) Current(machine spec.Machine) bool {
	if r.Options.Binary == "" {
		return machine.Software.Release != ""
	}
	id, err := release.IDOf(r.Options.Binary)
	return err == nil && id == machine.Software.Release
}

// Reinstall is an enrolment that changes no setting.
func (r Reinstaller) Reinstall(ctx context.Context, machine spec.Machine) error {
	results, err := Run(ctx, r.Cluster, []Request{{SSH: machine.SSH, NodeName: machine.Name}}, r.Options, r.Report)
	if err == nil && results[0].Outcome == Failed {
		err = errors.New(results[0].Error)
	}
	return err
}
