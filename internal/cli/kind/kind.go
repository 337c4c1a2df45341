// Package kind takes kind's verbs and flags, and translates them into raftup's.
package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	defaultName  = "kind"
	nameVariable = "KIND_CLUSTER_NAME"
)

// session is what every verb knows. As in kind, results go to standard output and all else to standard error.
type session struct {
	places home.Places
	quiet  bool
	// nameInDoubt is set if the caller may have set a name that cannot be read.
	nameInDoubt bool
}

// Main runs kind's command line, and returns its exit code.
func Main(ctx context.Context, args []string) int {
	s := new(session)
	root := s.newCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(s.log(), "ERROR:", printable.Lines(err.Error()))
	return 1
}

func (s *session) newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kind",
		Short:         "Manage raftup's clusters with kind's commands",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			s.nameInDoubt = !caller.RestoreVariables() && os.Getenv(nameVariable) == ""
			s.places, err = home.FromEnvironment()
			return err
		},
	}
	root.PersistentFlags().BoolVarP(&s.quiet, "quiet", "q", false, "print nothing on standard error")
	root.PersistentFlags().Int32P("verbosity", "v", 0, "accepted, and changes nothing")
	root.AddCommand(
		group("create", "Create a cluster", s.newCreateCluster()),
		group("delete", "Delete clusters", s.newDeleteCluster(), s.newDeleteClusters()),
		group("get", "Print clusters, nodes or a kubeconfig", s.newGetClusters(), s.newGetNodes(), s.newGetKubeconfig()),
		group("export", "Write a kubeconfig or logs", s.newExportKubeconfig(), s.newExportLogs()),
		group("load", "Put images on nodes", s.newLoadDockerImage(), s.newLoadImageArchive()),
		&cobra.Command{Use: "build", Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
			return errors.New("this kind is raftup, which has no node images to build")
		}},
		&cobra.Command{Use: "version", Short: "Print the version of kind whose commands and files these are", Run: s.printVersion},
	)
	return root
}

func group(use, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return cmp.Or(cmd.Help(), errors.New("name one of those subcommands"))
	}}
	cmd.AddCommand(verbs...)
	return cmd
}

func (s *session) log() io.Writer {
	if s.quiet {
		return io.Discard
	}
	return os.Stderr
}

func (s *session) say(format string, args ...any) { fmt.Fprintf(s.log(), format+"\n", args...) }

func (s *session) printVersion(cmd *cobra.Command, _ []string) {
	if s.quiet {
		fmt.Fprintln(cmd.OutOrStdout(), version())
		return
	}
	fmt.Fprintf(cmd.OutOrStdout(), "kind v%s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// version is that of the module whose types read kind's files.
func version() string {
	if build, found := debug.ReadBuildInfo(); found {
		for _, module := range build.Deps {
			if module.Path == "sigs.k8s.io/kind" {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return "0.0.0"
}

// addNameFlag returns the name that the flag or else the variable gives, or else fallback.
func addNameFlag(cmd *cobra.Command, fallback string) func() string {
	name := cmd.Flags().StringP("name", "n", "", "the cluster (default $"+nameVariable+", or "+defaultName+")")
	return func() string {
		if cmd.Flags().Changed("name") {
			return *name
		}
		return cmp.Or(os.Getenv(nameVariable), fallback)
	}
}

// find returns no description for a cluster that does not exist.
func (s *session) find(name string) (home.Cluster, *spec.Cluster, error) {
	if err := spec.ValidateName(name); err != nil {
		return home.Cluster{}, nil, err
	}
	folder := s.places.Find(name)
	if err := folder.RequireOwn(); err != nil {
		return folder, nil, err
	}
	cluster, err := folder.Load()
	if _, missing := errors.AsType[*home.NotFoundError](err); missing {
		err = nil
	}
	return folder, cluster, err
}

// clusters leaves out those that kind's commands did not make, so that a script's clean-up spares them.
func (s *session) clusters() (made []*spec.Cluster, err error) {
	folders, err := s.places.Own.Clusters()
	for _, folder := range folders {
		if cluster, err := folder.Load(); err == nil && cluster.KindNames {
			made = append(made, cluster)
		}
	}
	return made, err
}

func nodeNames(cluster *spec.Cluster) []string {
	names := spec.Names(cluster.Nodes)
	for _, machine := range cluster.Machines {
		names = append(names, machine.Name)
	}
	return names
}
