package keeper

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/daemon/chronicle"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/monitor/history"
)

// runMonitor records the cluster's history, if that was asked for.
func (k *keeper) runMonitor(ctx context.Context) error {
	if !k.cluster().Monitor || k.folder.IsSpare() {
		return nil
	}
	file := history.InCluster(k.folder.ReadableDir())
	if err := createHistory(file); err != nil {
		return err
	}
	return chronicle.Record(ctx, k.reach, k.folder.Name, file)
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
