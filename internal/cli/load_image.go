package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/platforms"
	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/image/source"
	"raftup.dev/raftup/internal/workflow/images"
)

func newLoadImageCommand(app *app) *cobra.Command {
	var options images.LoadOptions
	var from, platform string
	cmd := &cobra.Command{
		Use:   "load-image REF|FILE...",
		Short: "Put images on the cluster's nodes",
		Long: `Put images on the cluster's nodes, and check that each node has them.

An argument is an archive or folder as Docker, buildx, podman or skopeo write
them, - for an archive on standard input, or an image name, which is looked up
in Docker, then podman, then its registry. A loaded image starts under every
pull policy, reaches nodes added later, and replaces an earlier one of its name.`,
		Example: `  raftup load-image myapp:dev
  raftup load-image images.tar.gz --node worker-1
  docker save myapp:dev | raftup load-image -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || slices.Contains(args, "") {
				return errors.New("name an image, an archive, or - for standard input")
			}
			return nil
		},
	}
	origins := []string{string(source.File), string(source.Docker), string(source.Podman), string(source.Registry)}
	flags := cmd.Flags()
	flags.StringSliceVar(&options.Nodes, "node", nil, "load onto this `NODE` only (repeatable)")
	flags.StringVar(&platform, "platform", "", "the `OS/ARCH` to take, such as linux/arm64 (default: each node's own)")
	flags.StringVar(&from, "from", "", "look only in this `PLACE`: file, docker, podman or registry")
	flags.StringVar(&options.Tag, "tag", "", "the `NAME` to give the image, in place of its own")
	bindTimeoutFlag(cmd, &options.Timeout, "when a download stalls or a node does not answer")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("from", cobra.FixedCompletions(origins, cobra.ShellCompDirectiveNoFileComp)))
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if from != "" && !slices.Contains(origins, from) {
			return fmt.Errorf("--from %q: use file, docker, podman or registry", from)
		}
		if platform != "" {
			parsed, err := platforms.Parse(platform)
			if err != nil {
				return fmt.Errorf("--platform %q: write it as linux/amd64 or linux/arm/v7", platform)
			}
			options.Platform = &parsed
		}
		// An empty --node is more likely an unset shell variable than a wish for all.
		if flags.Changed("node") && len(options.Nodes) == 0 {
			return errors.New("--node needs a node's name")
		}
		options.Sources, options.From, options.Stdin = args, source.Origin(from), cmd.InOrStdin()
		loaded, err := images.Load(cmd.Context(), app.folder(), options, reporter(cmd))
		if err != nil {
			return err
		}
		return printImages(cmd, format, loaded)
	}
	return cmd
}
