package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/protocol/historyapi"
)

func newWhyCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why job|pod|node|volume ID",
		Short: "Name the cause of a job's, pod's, node's or volume's state",
		Long: `Reads the history that a monitor recorded, so it works after the pods are gone.
ID is a Slurm job's id, a pod's or volume claim's [NAMESPACE/]NAME or UID, or a
node's name in Kubernetes or in Slurm.`,
		Example: "  raftup why job 4812\n  raftup why pod team/train-0 -o json\n  raftup why node worker-2",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || !slices.Contains(why.Kinds, state.Kind(args[0])) {
				return errors.New("say what to explain: `raftup why job ID`, `raftup why pod NAME`, `raftup why node NAME`, `raftup why volume NAME` or `raftup why reach FROM TO PORT`")
			}
			return nil
		},
		ValidArgs: []string{"job", "pod", "node", "volume"},
	}
	cmd.AddCommand(newWhyReachCommand(app))
	source, format := addHistoryFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		historian, err := source.consult(cmd, app)
		if err != nil {
			return err
		}
		defer historian.close()
		answer, err := historian.explain(cmd.Context(), historyapi.Question{Kind: state.Kind(args[0]), ID: args[1]})
		if err != nil {
			return err
		}
		return printResult(cmd, format, answer, func(t *table) { printAnswer(t, answer, lineWidth(cmd.OutOrStdout())) })
	}
	return cmd
}
