package cli

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/spec"
)

func newKubectlCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "kubectl [--name NAME] ARGS...",
		Short: "Run the built-in kubectl on a cluster",
		Long: `Run the built-in kubectl on the named cluster, whatever the current context is.
--name goes before kubectl's own arguments. This needs no root.`,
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

// cutName takes --name, and a -- after it, off the front. Further on, it is kubectl's own flag of that name.
func cutName(args []string) (name string, given bool, rest []string, err error) {
	if len(args) > 0 && args[0] == "--name" {
		if len(args) == 1 {
			return "", false, nil, errors.New("--name needs a cluster's name")
		}
		name, given, args = args[1], true, args[2:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], "--name=") {
		name, given, args = strings.TrimPrefix(args[0], "--name="), true, args[1:]
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	return name, given, args, nil
}
