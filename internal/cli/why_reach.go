package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/network/policy"
)

func newWhyReachCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reach FROM TO PORT",
		Short: "Say whether NetworkPolicies let one pod reach a port of another, and which of them decide",
		Long: `FROM and TO are each a pod's [NAMESPACE/]NAME, or an address. PORT is a number or a port's name,
with /udp or /sctp where it is not TCP. It reads the cluster as it is now, and sends no packet.`,
		Example: "  raftup why reach shop/web-0 shop/db-0 5432\n  raftup why reach shop/web-0 192.0.2.7 53/udp -o json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 3 {
				return errors.New("name two pods and a port, as in `raftup why reach shop/web-0 shop/db-0 5432`")
			}
			return nil
		},
	}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := app.restConfig()
		if err != nil {
			return err
		}
		api, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		answer, err := policy.Explain(cmd.Context(), api, policy.Question{From: args[0], To: args[1], Port: args[2]})
		if err != nil {
			return err
		}
		if cluster, err := app.folder().Load(); err == nil && !cluster.EnforcesPolicies() {
			answer.Notes = append(answer.Notes, "That is what the policies say, but raftup does not enforce them in this cluster.")
		}
		return printResult(cmd, format, answer, func(t *table) {
			t.row(answer.Summary + ".")
			for _, note := range answer.Notes {
				t.row(note)
			}
		})
	}
	return cmd
}
