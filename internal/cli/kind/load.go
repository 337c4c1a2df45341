package kind

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/image/source"
)

func (s *session) newLoadDockerImage() *cobra.Command {
	engine := source.Docker
	if os.Getenv("KIND_EXPERIMENTAL_PROVIDER") == string(source.Podman) {
		engine = source.Podman
	}
	return s.loadFrom(engine, &cobra.Command{Use: "docker-image IMAGE...", Short: "Put images from Docker on nodes"})
}

func (s *session) newLoadImageArchive() *cobra.Command {
	return s.loadFrom(source.File, &cobra.Command{Use: "image-archive FILE...", Short: "Put images from archives on nodes"})
}

func (s *session) loadFrom(origin source.Origin, cmd *cobra.Command) *cobra.Command {
	name := addNameFlag(cmd, defaultName)
	nodes := cmd.Flags().StringSlice("nodes", nil, "load onto these `NODES` only")
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, sources []string) error {
		if _, cluster, err := s.find(name()); err != nil {
			return err
		} else if cluster == nil {
			return fmt.Errorf("no nodes found for cluster %q", name())
		}
		args := []string{"load-image", "--name=" + name(), "--from=" + string(origin)}
		for _, node := range *nodes {
			args = append(args, "--node="+node)
		}
		return s.run(cmd.Context(), call{args: slices.Concat(args, []string{"--"}, sources), stdin: cmd.InOrStdin()})
	}
	return cmd
}
