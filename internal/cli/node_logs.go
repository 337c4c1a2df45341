package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/cluster"
)

func newNodeLogsCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NODE [PROGRAM...]",
		Short: "Print the logs of a node's programs",
		Long: `Print the logs of a node's programs, a sandbox's also while it is stopped. With several,
each line begins with its program's name. The programs are:
` + strings.Join(nodefs.Programs, ", ") + ".",
		Example: "  sudo raftup node logs worker-1 kubelet --follow",
		Args:    needsNode,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing new lines")
	tail := cmd.Flags().Int("tail", -1, "print only the last `N` lines of each log")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		logs, err := cluster.Logs(cmd.Context(), app.folder(), args[0], args[1:])
		if err != nil {
			return err
		}
		if *tail < 0 {
			*tail = math.MaxInt
		}
		var printing sync.Mutex
		print := func(log cluster.Log, line string) {
			printing.Lock()
			defer printing.Unlock()
			if len(logs) > 1 {
				line = log.Name + " | " + line
			}
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
		for _, log := range logs {
			for _, line := range log.Tail(*tail) {
				print(log, line)
			}
		}
		if !*follow {
			return nil
		}
		return followLogs(cmd.Context(), logs, print)
	}
	return cmd
}

func followLogs(ctx context.Context, logs []cluster.Log, print func(cluster.Log, string)) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, log := range logs {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(log.Follow(ctx, writer)) }()
		group.Go(func() error {
			defer reader.Close()
			lines := bufio.NewScanner(reader)
			lines.Buffer(nil, process.MaxLogSize)
			for lines.Scan() {
				print(log, lines.Text())
			}
			return lines.Err()
		})
	}
	return group.Wait()
}
