package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/operator"
	"raftup.dev/raftup/internal/operator/ociimage"
)

func newOperatorCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Run the operator, or write its image",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newOperatorRunCommand(app), newOperatorImageCommand())
	return cmd
}

func newOperatorRunCommand(app *app) *cobra.Command {
	options := operator.DefaultOptions()
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Serve the conversion webhook and run the controllers",
		Long: "Serve the conversion webhook and run the controllers. This is what the operator's pods run.\n" +
			"In a pod it uses the pod's service account, and elsewhere the named cluster.",
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Namespace, "operator-namespace", "", "the namespace that the operator runs in (default $OPERATOR_NAMESPACE)")
	flags.StringVar(&options.ServiceName, "operator-service-name", "", "the Service in front of the operator (default $OPERATOR_SERVICE_NAME)")
	flags.StringVar(&options.PodName, "operator-pod-name", "", "this replica's name in leader election (default $OPERATOR_POD_NAME, or a random one)")
	flags.BoolVar(&options.DisableCRDMaintenance, "disable-crd-maintenance", false, "neither install nor correct the CRD (default $DISABLE_CRD_MAINTENANCE)")
	flags.DurationVar(&options.CertificateLifetime, "certificate-lifetime", options.CertificateLifetime, "how long a certificate lasts; it rotates after a third")
	flags.StringVar(&options.WebhookAddress, "webhook-address", options.WebhookAddress, "where to serve conversion")
	flags.StringVar(&options.MetricsAddress, "metrics-address", options.MetricsAddress, "where to serve metrics and probes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(
			defaultFromVariable(flags, "operator-namespace", "OPERATOR_NAMESPACE"),
			defaultFromVariable(flags, "operator-service-name", "OPERATOR_SERVICE_NAME"),
			defaultFromVariable(flags, "operator-pod-name", "OPERATOR_POD_NAME"),
			defaultFromVariable(flags, "disable-crd-maintenance", "DISABLE_CRD_MAINTENANCE"),
		)
		if err = errors.Join(err, options.Validate()); err != nil {
			return err
		}
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			config, err = app.restConfig()
		}
		if err != nil {
			return err
		}
		return operator.Run(cmd.Context(), config, options)
	}
	return cmd
}

// defaultFromVariable fills a flag that was not given from the environment.
func defaultFromVariable(flags *pflag.FlagSet, flag, variable string) error {
	value := os.Getenv(variable)
	if value == "" || flags.Changed(flag) {
		return nil
	}
	if target := flags.Lookup(flag).Value; target.Set(value) != nil {
		return fmt.Errorf("%s is %q, which is not a valid %s: see --%s in `raftup operator run --help`", variable, value, target.Type(), flag)
	}
	return nil
}

func newOperatorImageCommand() *cobra.Command {
	var tag string
	cmd := &cobra.Command{
		Use:   "image FILE",
		Short: "Write the operator's image as an OCI archive",
		Long:  "Write an image of this executable as an OCI archive, for the Helm chart. FILE may be - for standard output.",
		Example: "  raftup operator image operator.tar\n" +
			"  raftup operator image --tag registry.example.com/raftup:1 operator.tar",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := ociimage.ParseName(tag)
			if err != nil {
				return fmt.Errorf("--tag: %w", err)
			}
			if args[0] != "-" {
				if err := ociimage.Save(cmd.Context(), args[0], ociimage.Self, name); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), name)
				return nil
			}
			if term.IsTerminal(int(os.Stdout.Fd())) {
				return errors.New("standard output is a terminal: redirect it, or name a file")
			}
			return ociimage.Write(cmd.Context(), cmd.OutOrStdout(), ociimage.Self, name)
		},
	}
	cmd.Flags().StringVar(&tag, "tag", ociimage.DefaultName, "the image's name")
	return cmd
}
