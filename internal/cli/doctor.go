package cli

import (
	"fmt"
	"strconv"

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
	commands := cmd.Flags().Bool("commands", false, "print only the shell commands that mend what has failed")
	cmd.AddCommand(newDelegateCommand())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := spec.ValidateWorkers(*workers); err != nil {
			return err
		}
		findings := doctor.Examine(doctor.Needs{StateDir: string(app.places.Own), Nodes: *workers + 1})
		if *commands {
			for _, finding := range findings {
				if finding.Verdict == checkup.Failed && finding.Command != "" {
					fmt.Fprintln(cmd.OutOrStdout(), finding.Command)
				}
			}
			return nil
		}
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

func newDelegateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delegate PID",
		Short:   "Give your shell a cgroup of its own, where no systemd does",
		Long:    "Give the user behind sudo a cgroup, and move one of their processes into it. What that process starts can then make clusters without root.",
		Example: "  sudo raftup doctor delegate $$",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			pid, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("%q is not a process id: give $$ for this shell's", args[0])
			}
			return doctor.Delegate(pid)
		},
	}
}
