package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/state/spec"
)

func newWhyCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why job|pod|node ID",
		Short: "Name the likely cause of a job's, pod's or node's state",
		Long: `Reads the history that a monitor recorded, so it works after the pods are gone.
ID is a Slurm job's id, a pod's [NAMESPACE/]NAME or UID, or a node's name in
Kubernetes or in Slurm.`,
		Example: "  raftup why job 4812\n  raftup why pod team/train-0 -o json\n  raftup why node worker-2",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || !slices.Contains(why.Kinds, state.Kind(args[0])) {
				return errors.New("say what to explain: `raftup why job ID`, `raftup why pod NAME`, `raftup why node NAME` or `raftup why reach FROM TO PORT`")
			}
			return nil
		},
		ValidArgs: []string{"job", "pod", "node"},
	}
	cmd.AddCommand(newWhyReachCommand(app))
	source, format := addHistoryFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reader, err := source.open(cmd, app)
		if err != nil {
			return err
		}
		defer reader.Close()
		var answer *why.Answer
		var unanswered error
		if err := reader.Read(cmd.Context(), func(view *history.View) { answer, unanswered = why.Explain(view, state.Kind(args[0]), args[1]) }); err != nil {
			return err
		}
		if unanswered != nil {
			return unanswered
		}
		return printResult(cmd, format, answer, func(t *table) { printAnswer(t, answer) })
	}
	return cmd
}

func printAnswer(t *table, answer *why.Answer) {
	t.row(answer.Summary + ".")
	for _, note := range answer.Notes {
		t.row(note)
	}
	if len(answer.Timeline) == 0 {
		return
	}
	t.row()
	t.row("TIME ("+answer.Timeline[0].Time.Local().Format("MST")+")", "OBJECT", "CHANGE")
	for _, step := range answer.Timeline {
		t.row(step.Time.Local().Format(time.DateTime), step.Object.String(), shortened(step.Text))
	}
}

// shortened keeps a container's last words from burying the timeline. JSON has them whole.
func shortened(text string) string {
	const longest = 200
	if chars := []rune(text); len(chars) > longest {
		return string(chars[:longest]) + "…"
	}
	return text
}

// historySource chooses the history that a command reads.
type historySource struct{ path, cluster string }

func addHistoryFlags(cmd *cobra.Command) *historySource {
	source := new(historySource)
	cmd.Flags().StringVar(&source.path, "history", "", "the history `FILE` (default $"+history.Variable+", or the cluster's)")
	cmd.Flags().StringVar(&source.cluster, "cluster", "", "read your own monitor's history of this cluster")
	cmd.MarkFlagsMutuallyExclusive("history", "cluster")
	return source
}

func (s *historySource) open(cmd *cobra.Command, app *app) (*history.Reader, error) {
	candidates, err := s.candidates(cmd, app)
	for _, path := range candidates {
		if reader, err := history.OpenReader(cmd.Context(), path); !errors.Is(err, fs.ErrNotExist) {
			return reader, err
		}
	}
	if err != nil {
		return nil, err
	}
	next := "record one with `raftup monitor` or `raftup create --monitor`"
	if clusters := history.UserClusters(); len(clusters) > 0 {
		next = "give --cluster one of " + printable.Line(state.List(clusters))
	}
	return nil, fmt.Errorf("found no history at %s: %s", strings.Join(candidates, " or "), next)
}

// candidates lists the places to look, in order. An error only says why the list is short.
func (s *historySource) candidates(cmd *cobra.Command, app *app) (paths []string, err error) {
	name := s.cluster
	switch variable := os.Getenv(history.Variable); {
	case s.path != "":
		return []string{s.path}, nil
	case name == "" && variable != "":
		return []string{variable}, nil
	case name == "":
		if err := spec.ValidateName(app.name); err != nil {
			return nil, err
		}
		name, paths = app.name, []string{history.InCluster(app.folder().ReadableDir())}
		if clusters := history.UserClusters(); len(clusters) == 1 && !namesCluster(cmd) {
			name = clusters[0]
		}
	}
	own, err := history.OfUser(name)
	if err != nil {
		return paths, err
	}
	return append(paths, own), nil
}
