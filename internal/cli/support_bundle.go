package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/workflow/bundle"
)

func newSupportBundleCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "support-bundle [FILE]",
		Short: "Pack a cluster's logs, configuration and status for a bug report",
		Long: `Pack a cluster's logs, configuration and status into one .tar.gz, without keys,
tokens or Secrets. It also works on a stopped or broken cluster.
FILE is raftup-NAME-TIME.tar.gz unless given, or - for standard output.`,
		SuggestFor: []string{"export", "logs"},
		Args:       cobra.MaximumNArgs(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		path := fmt.Sprintf("raftup-%s-%s.tar.gz", app.name, time.Now().Format("20060102-150405"))
		if len(args) > 0 {
			path = args[0]
		}
		if path == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("the bundle is an archive: redirect it to a file or a pipe")
		}
		reports, err := bundle.Reports(app.folder())
		if err != nil {
			return err
		}
		var missing []string
		if path == "-" {
			missing, err = bundle.Write(cmd.Context(), cmd.OutOrStdout(), app.folder(), reports...)
		} else if missing, err = bundle.Save(cmd.Context(), path, app.folder(), reports...); err == nil {
			defer fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n", path)
		}
		for _, line := range missing {
			reporter(cmd).Warnf("left out %s", line)
		}
		return err
	}
	return cmd
}
