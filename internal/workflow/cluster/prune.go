package cluster

import (
	"context"
	"os"
	"slices"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
)

// pruneReleases removes the executables that no cluster needs. It
// keeps this one's copy, which the next create would only make again.
func pruneReleases(ctx context.Context, state home.Home) error {
	unlock, err := state.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	needed, known, err := neededReleases(state)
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
	return nil
}

// neededReleases cannot know them all while a cluster is unreadable.
func neededReleases(state home.Home) (needed []string, known bool, err error) {
	own, err := release.ID()
	if err != nil {
		return nil, false, err
	}
	folders, err := state.Clusters()
	if err != nil {
		return nil, false, err
	}
	for _, folder := range folders {
		cluster, err := folder.Load()
		if err != nil {
			return nil, false, nil
		}
		needed = append(needed, cluster.Release)
	}
	return append(needed, own), !slices.Contains(needed, ""), nil
}
