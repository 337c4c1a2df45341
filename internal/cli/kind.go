package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/cli/kind"
	"raftup.dev/raftup/internal/linux/userns"
)

func newKindCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kind ARGS...",
		Short: "Take kind's commands and flags",
		Long: `Take kind's commands and flags, and give clusters, contexts and nodes the names that kind would.
A link to this executable with the name kind does the same.`,
		Example:            "  raftup kind create cluster --name test --config kind.yaml\n  raftup kind load docker-image myapp:dev --name test",
		DisableFlagParsing: true,
		// It has variables of its own.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE: func(cmd *cobra.Command, args []string) error {
			outlastClosedPipes()
			if code := kind.Main(cmd.Context(), args); code != 0 {
				return exitCode(code)
			}
			return nil
		},
	}
}

// commandLine follows the name that this was run under. Inside the user's namespace, kind's verbs have been translated already.
func commandLine() []string {
	if filepath.Base(os.Args[0]) == "kind" && !userns.Inside() {
		return append([]string{"kind"}, os.Args[1:]...)
	}
	return os.Args[1:]
}
