package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/workflow/cluster"
)

var (
	// changesHome lists the commands that change the state folder, but no cluster that is in it.
	changesHome = []string{"create", "spare add", "spare remove", "connect", "snapshot delete", "image prune"}
	// touchesNodes lists the commands that make namespaces or use the files of pods' users. The others stay
	// outside an ordinary user's namespace, where ssh, Docker and Podman would take that user for root.
	touchesNodes = []string{
		"create", "start", "stop", "delete", "detach", "doctor", "support-bundle", "exec", "spare add", "spare remove", "spare " + cluster.RefillCommand,
		"node add", "node remove", "node shell", "snapshot save", "snapshot restore", "snapshot delete", "backup restore", "recover",
	}
)

func isAmong(cmd *cobra.Command, commands []string) bool {
	return slices.Contains(commands, strings.Join(wordsOf(cmd), " "))
}

// recovers reports whether the command makes a cluster from a backup.
func (a *app) recovers(cmd *cobra.Command) bool {
	return cmd.CommandPath() == "raftup backup restore" && !exists(a.folder().Dir)
}

// checkOwner keeps a command from what its user did not make. Inside the namespace, that has been done.
func (a *app) checkOwner(cmd *cobra.Command) error {
	switch {
	case userns.Inside():
	case isAmong(cmd, changesHome), a.recovers(cmd):
		return a.places.Own.RequireOwn()
	case !isOwnWork(cmd):
		return a.folder().RequireOwn()
	}
	return nil
}

// enterNamespace starts an ordinary user's command again as root of their namespace, if it needs that.
func (a *app) enterNamespace(cmd *cobra.Command) error {
	if !userns.Unprivileged() || userns.Inside() || !isAmong(cmd, touchesNodes) || createsOnMachines(cmd) || cmd.Name() == "shell" && a.machine(cmd.Flags().Arg(0)) != nil {
		return nil
	}
	if isOwnWork(cmd) || a.recovers(cmd) {
		if err := cluster.EnterNewNamespace(a.places.Own); cmd.Name() != "doctor" {
			return err
		}
		return nil // The findings say what is in the way.
	}
	if !exists(a.folder().Dir) || a.folder().Detached() && cmd.Name() != "detach" {
		return nil // The command knows what to say about that, or has no sandboxes to touch.
	}
	return cluster.EnterNamespace(a.folder())
}
