// Package chronicle records a cluster's history, in the keeper and on each control plane that is a machine.
package chronicle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/monitor"
	"raftup.dev/raftup/internal/monitor/dashboard"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/kube"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/protocol/historyapi"
)

// Record runs a monitor until ctx ends. It is no pod, so that it sees its computer's Slurm and outlives any node.
func Record(ctx context.Context, way reach.Cluster, cluster, file string) error {
	config := monitor.Defaults()
	config.Labels.Cluster, config.History, config.Log = cluster, file, slog.With("service", "monitor")
	api, err := way.AwaitAPI(ctx, addon.MonitorUser)
	if err != nil {
		return err
	}
	if config.Kubernetes, err = kube.NewSource(api, kube.Scope{}, kube.DefaultMapping()); err != nil {
		return err
	}
	return monitor.Run(ctx, config)
}

// Handle serves an administrator's questions about the history in a file.
func Handle(mux *http.ServeMux, file string) {
	historyapi.Coverage.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (spans []history.Span, err error) {
		err = read(ctx, file, func(view *history.View) { spans = view.Coverage() })
		return spans, err
	})
	historyapi.Explain.Handle(mux, func(ctx context.Context, question historyapi.Question) (answer *why.Answer, unanswered error) {
		err := read(ctx, file, func(view *history.View) { answer, unanswered = why.Explain(view, question.Kind, question.ID) })
		return answer, cmp.Or(err, unanswered)
	})
	historyapi.Page.Handle(mux, func(ctx context.Context, request dashboard.Request) ([]byte, error) {
		reader, err := history.OpenReader(ctx, file)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		return dashboard.From(reader)(ctx, request)
	})
	mux.HandleFunc("POST "+historyapi.MergePath, func(w http.ResponseWriter, r *http.Request) {
		if err := merge(r.Context(), file, r.Body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func read(ctx context.Context, file string, look func(*history.View)) error {
	reader, err := history.OpenReader(ctx, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Read(ctx, look)
}

// merge works beside the monitor, which so misses nothing meanwhile.
func merge(ctx context.Context, file string, other io.Reader) error {
	staging := filepath.Join(filepath.Dir(file), "incoming")
	if err := disk.MakeFolder(staging, 0o700); err != nil {
		return err
	}
	unlock, err := disk.Lock(ctx, staging)
	if err != nil {
		return err
	}
	defer unlock()
	received, err := os.Create(filepath.Join(staging, "history.db"))
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveFile(received.Name()) }() // The next one takes its place.
	_, err = io.Copy(received, other)
	if err := errors.Join(err, received.Close()); err != nil {
		return fmt.Errorf("receive the history: %w", err)
	}
	return history.Merge(ctx, file, received.Name())
}
