package keeper

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/monitor"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/kube"
)

// runMonitor records the cluster's history, if that was asked for. It runs
// here and not in a pod, so that it sees the host's Slurm and outlives any node.
func (k *keeper) runMonitor(ctx context.Context) error {
	if !k.cluster().Monitor {
		return nil
	}
	config := monitor.Defaults()
	config.Labels.Cluster, config.History, config.Log = k.folder.Name, history.InCluster(k.folder.ReadableDir()), slog.With("service", "monitor")
	if err := createHistory(config.History); err != nil {
		return err
	}
	api, err := k.reach.AwaitAPI(ctx, addon.MonitorUser)
	if err != nil {
		return err
	}
	if config.Kubernetes, err = kube.NewSource(api, kube.Scope{}, kube.DefaultMapping()); err != nil {
		return err
	}
	return monitor.Run(ctx, config)
}

// createHistory gives a new history to the user behind sudo, who also gets the
// kubeconfig. SQLite does the same with its side files. The folders stay root's.
func createHistory(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return nil
	}
	dir := filepath.Dir(path)
	if err := disk.MakeFolder(dir, 0o755); err != nil {
		return err
	}
	// A strict umask would keep the owner out of the folders.
	return errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755), os.WriteFile(path, nil, 0o600), caller.Current().Own(path))
}
