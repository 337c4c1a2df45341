package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/snapshot"
)

// pruneReleases removes the executables and builds that no cluster needs. It
// keeps this one's copy, which the next create would only make again.
func pruneReleases(ctx context.Context, state home.Home) error {
	unlock, err := state.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	needed, known, err := neededPrograms(state)
	if err != nil || !known {
		return err
	}
	stored, _ := os.ReadDir(state.ReleasesDir())
	for _, entry := range stored {
		if release.IsID(entry.Name()) && !slices.Contains(needed, entry.Name()) {
			if err := disk.RemoveTree(state.ReleaseDir(entry.Name())); err != nil {
				return err
			}
		}
	}
	return kubebuild.Store(state.BuildsDir()).Prune(needed)
}

// neededPrograms lists the IDs of releases and builds. It cannot know them all while a cluster is unreadable.
func neededPrograms(state home.Home) (needed []string, known bool, err error) {
	own, err := release.ID()
	if err != nil {
		return nil, false, err
	}
	for folder, err := range state.ClustersAndSpares() {
		if err != nil {
			return nil, false, err
		}
		cluster, err := folder.Load()
		if err != nil || cluster.Release == "" {
			return nil, false, nil
		}
		needed = append(needed, cluster.Release, cluster.KubernetesBuild)
		for _, node := range cluster.Members() {
			needed = append(needed, node.Software.Release, node.Software.Build)
		}
		for _, link := range []string{folder.KeeperRelease(), folder.InitRelease()} {
			if target, err := os.Readlink(link); err == nil {
				needed = append(needed, filepath.Base(target))
			}
		}
	}
	snapshots, err := snapshot.Store{Home: state}.List()
	for _, stored := range snapshots {
		needed = append(needed, stored.Build)
	}
	return append(needed, own), err == nil, nil
}
