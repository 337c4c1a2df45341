package cli

import (
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/doctor"
)

func newDoctorCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run a cluster",
		Long:  "Check that this machine can run a cluster, and say how to fix what is missing. It changes nothing. create runs the same checks.",
		Args:  cobra.NoArgs,
	}
	workers := cmd.Flags().Int("workers", 0, "check the limits for a cluster with `N` workers")
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := spec.ValidateWorkers(*workers); err != nil {
			return err
		}
		findings := doctor.Examine(doctor.Needs{StateDir: string(app.home), Nodes: *workers + 1})
		if err := printResult(cmd, format, findings, func(t *table) {
			for _, finding := range findings {
				t.row(string(finding.Verdict), finding.Check, finding.Detail)
				if finding.Fix != "" {
					t.row("", "", "fix: "+finding.Fix)
				}
			}
		}); err != nil {
			return err
		}
		if checkup.Err(findings) != nil {
			return exitCode(1)
		}
		return nil
	}
	return cmd
}
