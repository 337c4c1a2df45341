package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/monitor/dashboard"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/protocol/historyapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// historian answers from a history, wherever that is.
type historian struct {
	explain func(context.Context, historyapi.Question) (*why.Answer, error)
	pages   dashboard.Pages
	close   func()
}

func historianOf(reader *history.Reader) historian {
	return historian{pages: dashboard.From(reader), close: func() { reader.Close() },
		explain: func(ctx context.Context, question historyapi.Question) (answer *why.Answer, unanswered error) {
			err := reader.Read(ctx, func(view *history.View) { answer, unanswered = why.Explain(view, question.Kind, question.ID) })
			return answer, cmp.Or(err, unanswered)
		},
	}
}

// consult asks the control planes of a detached cluster that records its history, unless the user has named a file.
func (s *historySource) consult(cmd *cobra.Command, app *app) (historian, error) {
	if s.path+s.cluster+os.Getenv(history.Variable) == "" && spec.ValidateName(app.name) == nil {
		if cluster, err := app.folder().Load(); err == nil && cluster.Detached && cluster.Monitor {
			return controlPlanesOf(cmd.Context(), app.folder(), cluster), nil
		}
	}
	reader, err := s.open(cmd, app)
	if err != nil {
		return historian{}, err
	}
	return historianOf(reader), nil
}

func controlPlanesOf(ctx context.Context, folder home.Cluster, cluster *spec.Cluster) historian {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// Another computer may have changed them.
	if stored, err := keeperapi.Describe.Call(ctx, keeperapi.Connect(folder), rpc.Nothing{}); err == nil {
		cluster = stored.Cluster()
	}
	var witnesses historyapi.Witnesses
	for _, machine := range cluster.ControlPlaneMachines() {
		witnesses = append(witnesses, keeperapi.ConnectTo(folder, machine))
	}
	return historian{
		explain: func(ctx context.Context, question historyapi.Question) (*why.Answer, error) {
			return historyapi.Ask(ctx, witnesses, historyapi.Explain, question)
		},
		pages: func(ctx context.Context, request dashboard.Request) ([]byte, error) {
			return historyapi.Ask(ctx, witnesses, historyapi.Page, request)
		},
		close: func() {},
	}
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
		recorded := history.UserClusters()
		others := slices.DeleteFunc(slices.Clone(recorded), func(cluster string) bool { return cluster == name })
		switch {
		case namesCluster(cmd) || len(others) == 0:
		case exists(paths[0]):
			return nil, fmt.Errorf("there are several histories: give --name %s, or --cluster with one of %s", name, printable.Line(state.List(others)))
		case len(recorded) == 1:
			name = others[0]
		}
	}
	own, err := history.OfUser(name)
	if err != nil {
		return paths, err
	}
	return append(paths, own), nil
}
