package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"raftup.dev/raftup/internal/image/login"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
)

// ownWork lists the commands that this executable always runs itself. They concern no
// one cluster, or need only its Kubernetes API or its history, or are its daemons.
var ownWork = []string{
	"create", "spare", "connect", "list", "doctor", "version", "help", "completion", cobra.ShellCompRequestCmd,
	"snapshot list", "snapshot delete", "image prune", "image " + login.Command,
	"kubectl", "volume", "operator", "monitor", "why", "dashboard",
	"keeper", "agent", "machine",
}

// callsKeeper lists the exceptions among those.
var callsKeeper = []string{"volume export", "volume import"}

const (
	upgradeAdvice = "run `raftup upgrade`"
	// keepsKeysInSnapshots is the one release that does.
	keepsKeysInSnapshots = "0.1.0"
)

func wordsOf(cmd *cobra.Command) []string { return strings.Fields(cmd.CommandPath())[1:] }

func isOwnWork(cmd *cobra.Command) bool {
	path := strings.Join(wordsOf(cmd), " ") + " "
	return cmd.HasSubCommands() || !isAmong(cmd, callsKeeper) && slices.ContainsFunc(ownWork, func(own string) bool { return strings.HasPrefix(path, own+" ") })
}

// handOver replaces this process with the cluster's own executable, if that is another.
func (a *app) handOver(cmd *cobra.Command) error {
	if isOwnWork(cmd) || cmd.CommandPath() == "raftup upgrade" {
		return nil
	}
	cluster, err := a.folder().Load()
	if err != nil || !release.IsID(cluster.Release) {
		return nil // The command knows what to say or do about that.
	}
	other, found := release.FindOther(a.folder().Home.ReleaseDir(cluster.Release))
	if !found {
		return nil
	}
	if err := a.checkOffered(cmd, other); err != nil {
		return err
	}
	switch cmd.CommandPath() {
	case "raftup status":
		err = a.sayRelease(cmd, other)
	case "raftup snapshot save":
		var version string
		if version, err = other.Version(cmd.Context()); version == keepsKeysInSnapshots {
			// Only a running cluster needs its own keeper, to stand still.
			if !a.folder().Init().Running() {
				return nil
			}
			err = fmt.Errorf("cluster %q runs raftup %s, which would put the cluster's keys in the snapshot: stop it first, or %s", a.name, version, upgradeAdvice)
		}
	}
	if err != nil {
		return err
	}
	// It is told which cluster is meant, since it may not find that out in the same way.
	if err := errors.Join(os.Setenv(nameVariable, a.name), os.Setenv(home.Variable, string(a.folder().Home)),
		os.Setenv(release.InstalledVariable, release.InstalledIn())); err != nil {
		return err
	}
	err = syscall.Exec(string(other), append([]string{release.Executable}, os.Args[1:]...), os.Environ())
	return fmt.Errorf("run %s: %w", other, err)
}

// checkOffered asks as a shell's completion does, which every release answers.
func (a *app) checkOffered(cmd *cobra.Command, other release.Other) error {
	words := wordsOf(cmd)
	var flags []string
	cmd.Flags().Visit(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
	for _, question := range []struct{ typed, wanted []string }{
		{append(slices.Clone(words[:len(words)-1]), ""), words[len(words)-1:]},
		{append(slices.Clone(words), "--"), flags},
	} {
		if len(question.wanted) == 0 {
			continue
		}
		offered, err := other.Ask(cmd.Context(), append([]string{cobra.ShellCompNoDescRequestCmd}, question.typed...)...)
		if err != nil {
			return err
		}
		for _, word := range question.wanted {
			if !slices.Contains(strings.Fields(string(offered)), word) {
				return fmt.Errorf("cluster %q runs a raftup that does not know %q, so upgrade the cluster first: %s", a.name, word, upgradeAdvice)
			}
		}
	}
	return nil
}

func (a *app) sayRelease(cmd *cobra.Command, other release.Other) error {
	version, err := other.Version(cmd.Context())
	if err != nil {
		return err
	}
	out, own := cmd.OutOrStdout(), release.Version().Raftup
	if cmd.Flag("output").Value.String() != string(formatTable) {
		out = cmd.ErrOrStderr()
	}
	if version == own {
		own = "another build of it"
	}
	_, err = fmt.Fprintf(out, "Cluster %q runs the daemons of raftup %s until it is upgraded, and this is %s: %s.\n\n", a.name, version, own, upgradeAdvice)
	return err
}
