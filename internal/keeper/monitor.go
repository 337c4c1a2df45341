package keeper

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/addon"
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
	if err := k.createHistory(config.History); err != nil {
		return err
	}
	api, err := k.awaitAPI(ctx, addon.MonitorUser)
	if err != nil {
		return err
	}
	if config.Kubernetes, err = kube.NewSource(api, kube.Scope{}, kube.DefaultMapping()); err != nil {
		return err
	}
	return monitor.Run(ctx, config)
}

// createHistory gives the file to the user who got the cluster's kubeconfig.
// SQLite does the same with its side files. The folder stays root's.
func (k *keeper) createHistory(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if owners := k.cluster().Kubeconfigs; len(owners) > 0 {
		err = file.Chown(owners[0].UID, owners[0].GID)
	}
	return errors.Join(err, os.Chmod(dir, 0o755))
}
