// Package handover gives the control planes that are machines what only the keeper has.
package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/protocol/historyapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
)

// History merges the keeper's history into that of each of them. Theirs began when they were
// enrolled, so they have what comes after this copy. It can be run again.
func History(ctx context.Context, folder home.Cluster) error {
	cluster, err := folder.Load()
	if err != nil || !cluster.Monitor {
		return err
	}
	reader, err := history.OpenReader(ctx, history.InCluster(folder.ReadableDir()))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, history.ErrEmpty) {
		return nil
	} else if err != nil {
		return err
	}
	defer reader.Close()
	machines := cluster.ControlPlaneMachines()
	for _, machine := range machines {
		if err := awaitWatching(ctx, keeperapi.ConnectTo(folder, machine)); err != nil {
			return fmt.Errorf("%s records no history: see `raftup node logs %[1]s`: %w", machine.Name, err)
		}
	}
	copied := filepath.Join(folder.Dir, "history-copy.db")
	if err := disk.RemoveFile(copied); err != nil {
		return err
	}
	defer func() { _ = disk.RemoveFile(copied) }() // It only takes room.
	if err := reader.CopyTo(ctx, copied); err != nil {
		return fmt.Errorf("copy the history: %w", err)
	}
	for _, machine := range machines {
		if err := historyapi.Merge(ctx, keeperapi.ConnectTo(folder, machine), copied); err != nil {
			return fmt.Errorf("give %s the history: %w", machine.Name, err)
		}
	}
	return nil
}

func awaitWatching(ctx context.Context, machine rpc.Peer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if timeout := service.Await(ctx, func(ctx context.Context) bool {
		spans, failure := historyapi.Coverage.Call(ctx, machine, rpc.Nothing{})
		if ctx.Err() == nil {
			err = failure
		}
		return len(spans) > 0
	}); timeout != nil {
		return cmp.Or(err, timeout)
	}
	return nil
}
