package cluster

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"time"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// ReleaseStatus says whose daemons a cluster runs.
type ReleaseStatus struct {
	// Version is empty if the cluster's executable is gone or does not run.
	Version string `json:"version,omitempty"`
	// Current is true if that is the executable that was asked.
	Current bool `json:"current"`
}

func inspectRelease(ctx context.Context, folder home.Cluster, cluster *spec.Cluster) ReleaseStatus {
	if own, err := release.ID(); err == nil && own == cluster.Release {
		return ReleaseStatus{Version: release.Version().Raftup, Current: true}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var versions release.Versions
	executable := filepath.Join(folder.Home.ReleaseDir(cluster.Release), release.Executable)
	if answer, err := exec.CommandContext(ctx, executable, "version", "-o", "json").Output(); err != nil || json.Unmarshal(answer, &versions) != nil {
		return ReleaseStatus{}
	}
	return ReleaseStatus{Version: versions.Raftup}
}
