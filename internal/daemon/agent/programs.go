package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

// UnpackCommand is the hidden subcommand of `raftup agent` that calls Unpack.
const UnpackCommand = "unpack"

const builds = kubebuild.Store(nodefs.BuildsDir)

func (a *agent) hasBuild(context.Context) bool {
	return builds.Has(a.node.Software.Build, runtime.GOARCH, kubebuild.ProgramsOf(a.node.Role == spec.ControlPlane))
}

// fetch gets a machine the programs that it lacks, from the keeper. A sandbox sees the host's.
func (a *agent) fetch(ctx context.Context, software spec.Software) error {
	if a.node.Kind == nodeconfig.Sandbox {
		return nil
	}
	credentials, err := agentTLS()
	if err != nil {
		return err
	}
	transport := &http.Transport{TLSClientConfig: credentials}
	defer transport.CloseIdleConnections()
	get := func(path, into string) error {
		url := a.imageConfig().RegistryURL + agentapi.ProgramsPath + strings.TrimPrefix(path, nodefs.ProgramsDir)
		return download.Source{Client: &http.Client{Transport: transport}}.Program(ctx, url, into)
	}
	if software != a.node.Software {
		prune(software, a.node.Software)
	}
	if software.Build != "" {
		if err := builds.Fill(ctx, software.Build, runtime.GOARCH, kubebuild.ProgramsOf(a.node.Role == spec.ControlPlane), func(_, path string) error { return get(path, path) }); err != nil {
			return fmt.Errorf("get Kubernetes %s: %w", software.Build, err)
		}
	}
	if err := fetchRelease(ctx, software.Release, get); err != nil {
		return fmt.Errorf("get the release %s: %w", software.Release, err)
	}
	return nil
}

// fetchRelease has the new executable unpack its own helpers, which also shows that it runs here.
func fetchRelease(ctx context.Context, id string, get func(path, into string) error) error {
	dir := filepath.Join(nodefs.ReleasesDir, id)
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	staging := dir + ".download"
	staged := filepath.Join(staging, release.Executable)
	if err := disk.MakeFolder(staging, 0o700); err != nil {
		return err
	}
	if err := get(filepath.Join(dir, release.Executable), staged); err != nil {
		return err
	}
	output, err := exec.CommandContext(ctx, staged, "agent", UnpackCommand).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, output)
	}
	return errors.Join(err, disk.RemoveTree(staging))
}

// Unpack puts this executable among the machine's releases.
func Unpack() error {
	id, err := release.ID()
	if err != nil {
		return err
	}
	return release.InstallLinked(filepath.Join(nodefs.ReleasesDir, id))
}

// prune leaves what the machine runs and what it is about to. Programs that still run from the rest do not mind.
func prune(kept ...spec.Software) {
	for _, dir := range []string{nodefs.ReleasesDir, nodefs.BuildsDir} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			id := strings.TrimSuffix(entry.Name(), ".download")
			if !slices.ContainsFunc(kept, func(software spec.Software) bool { return id == software.Release || id == software.Build }) {
				_ = disk.RemoveTree(filepath.Join(dir, entry.Name())) // It only takes room.
			}
		}
	}
}
