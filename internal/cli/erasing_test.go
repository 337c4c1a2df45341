package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandThatErasesIsListed(t *testing.T) {
	// These erase no data, or nothing of a cluster, or take the cluster's name from their file.
	unlisted := []string{"raftup backup restore", "raftup machine remove", "raftup mount remove", "raftup port remove", "raftup snapshot delete", "raftup spare remove"}
	var found []string
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if slices.Contains([]string{"configure", "delete", "detach", "recover", "remove", "restore", "unenroll"}, cmd.Name()) && !slices.Contains(unlisted, cmd.CommandPath()) {
			found = append(found, cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(NewCommand())
	if slices.Sort(found); !slices.Equal(found, erasing) {
		t.Errorf("these commands erase: %s", strings.Join(found, ", "))
	}
}
