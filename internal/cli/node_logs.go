package cli

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/logs"
)

func newNodeLogsCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NODE [PROGRAM...]",
		Short: "Print the logs of a node's programs",
		Long: `Print the logs of a node's programs, a sandbox's also while it is stopped. With several,
each line begins with its program's name. The programs are:
` + strings.Join(nodefs.Programs, ", ") + ".",
		Example: "  raftup node logs worker-1 kubelet --follow",
		Args:    needsNode,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new lines")
	tail := cmd.Flags().Int("tail", -1, "print only the last `N` lines of each log (default: all)")
	cmd.Flags().Lookup("tail").DefValue = "0" // So that the help does not show -1.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		found, err := logs.Find(app.folder(), args[0], args[1:])
		if err != nil {
			return err
		}
		if *tail < 0 {
			*tail = math.MaxInt
		}
		if err := printLogs(cmd, found, *tail); err != nil || !*follow {
			return err
		}
		for {
			select {
			case <-cmd.Context().Done():
				return nil
			case <-time.After(followInterval):
			}
			if err := printLogs(cmd, found, math.MaxInt); err != nil && cmd.Context().Err() == nil {
				return err
			}
		}
	}
	return cmd
}

const followInterval = 300 * time.Millisecond

// printLogs prints up to count of each log's new lines.
func printLogs(cmd *cobra.Command, found []*logs.Log, count int) error {
	for _, log := range found {
		piece, err := log.Next(cmd.Context())
		if err != nil {
			return err
		}
		for _, line := range piece.Lines(count) {
			if len(found) > 1 {
				line = log.Name + " | " + line
			}
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
	}
	return nil
}
