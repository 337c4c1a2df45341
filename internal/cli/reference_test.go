package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

var update = flag.Bool("update", false, "write docs/commands.md anew")

const referenceFile = "../../docs/commands.md"

const referenceHeader = `# Commands

<!-- Made by "make docs" from the commands' own help. -->

Every command takes ` + "`--name`" + `: the cluster, by default ` + "`$RAFTUP_NAME` or `dev`" + `.
Results go to stdout and progress to stderr. The exit code is 0 on success, 130
after Ctrl-C, and otherwise 1, or that of the program that a command ran.
`

func TestCommandReference(t *testing.T) {
	root := NewCommand()
	root.InitDefaultCompletionCmd()
	var page strings.Builder
	page.WriteString(referenceHeader)
	for _, cmd := range root.Commands() {
		describeCommand(&page, cmd)
	}
	if *update {
		if err := os.WriteFile(referenceFile, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, _ := os.ReadFile(referenceFile)
	if diff := cmp.Diff(string(stored), page.String()); diff != "" {
		t.Errorf("the command reference is out of date: run `make docs`\n%s", diff)
	}
}

func describeCommand(page *strings.Builder, cmd *cobra.Command) {
	if cmd.Hidden {
		return
	}
	if cmd.Name() == "completion" {
		page.WriteString("\n## raftup completion\n\nPrint the completion script of `bash`, `zsh`, `fish` or `powershell`, as in `source <(raftup completion bash)`.\n")
		return
	}
	// One with flags of its own is more than a group.
	if !cmd.HasAvailableSubCommands() || cmd.LocalNonPersistentFlags().HasAvailableFlags() {
		describeUse(page, cmd)
	}
	for _, child := range cmd.Commands() {
		describeCommand(page, child)
	}
}

func describeUse(page *strings.Builder, cmd *cobra.Command) {
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	fmt.Fprintf(page, "\n## %s\n\n%s\n", cmd.CommandPath(), about)
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(page, "\nAlso: `%s`.\n", strings.Join(cmd.Aliases, "`, `"))
	}
	flags := cmd.NonInheritedFlags()
	if cmd.Parent() != cmd.Root() {
		flags.AddFlagSet(cmd.Parent().PersistentFlags())
	}
	fmt.Fprintf(page, "\n```\n%s %s\n%s```\n", cmd.Parent().CommandPath(), cmd.Use, flags.FlagUsagesWrapped(110))
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.TrimSpace(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")))
	}
}
