package cli

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/state/spec"
)

func newKubectlCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "kubectl [--name NAME] ARGS...",
		Short: "Run the built-in kubectl on a cluster",
		Long: `Run the built-in kubectl on the named cluster, whatever the current context is.
After expose and autoscale, --name is kubectl's own flag.`,
		Example:            "  raftup kubectl get nodes\n  raftup kubectl --name ci apply -f app.yaml",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, given, args, err := cutName(args)
			if err != nil {
				return err
			}
			if given {
				if err := spec.ValidateName(name); err != nil {
					return err
				}
				app.name = name
			}
			path, context, err := app.kubeconfig()
			if err != nil && (len(args) == 0 || args[0] == "--help" || args[0] == "-h") {
				return cmd.Help()
			} else if err != nil {
				return err
			}
			return syscall.Exec("/proc/self/exe", slices.Concat([]string{"kubectl", "--kubeconfig=" + path, "--context=" + context}, args), os.Environ())
		},
	}
}

// cutName takes --name out of the arguments, and a -- from their front. It leaves
// the one that follows -- or a kubectl command with a flag of that name.
func cutName(args []string) (name string, given bool, rest []string, err error) {
	rest = slices.Clone(args)
	for i, arg := range args {
		if slices.Contains([]string{"--", "expose", "autoscale"}, arg) {
			break
		}
		if name, given = strings.CutPrefix(arg, "--name="); given {
			rest = slices.Delete(rest, i, i+1)
			break
		}
		if arg == "--name" {
			if i+1 == len(args) {
				return "", false, nil, errors.New("--name needs a cluster's name")
			}
			name, given, rest = args[i+1], true, slices.Delete(rest, i, i+2)
			break
		}
	}
	if len(rest) > 0 && rest[0] == "--" {
		rest = rest[1:]
	}
	return name, given, rest, nil
}
