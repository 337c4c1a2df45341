package kubebuild

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// What a build holds. Everything else that a node runs is raftup's own.
var (
	WorkerPrograms = []string{nodefs.Kubelet, nodefs.Proxy}
	Programs       = append([]string{nodefs.APIServer, nodefs.ControllerManager, nodefs.Scheduler}, WorkerPrograms...)
)

// Store is a folder that has each program at ID/ARCHITECTURE/NAME.
type Store string

// Path is where a program is, once it is whole.
func (s Store) Path(id, architecture, name string) string {
	return filepath.Join(string(s), id, architecture, name)
}

// Has reports whether some of a build's programs are there.
func (s Store) Has(id, architecture string, names []string) bool {
	return id == "" || !slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(s.Path(id, architecture, name))
		return err != nil
	})
}

// IDs lists the builds, whole or not.
func (s Store) IDs() (ids []string) {
	entries, _ := os.ReadDir(string(s)) // There are none.
	for _, entry := range entries {
		if (spec.Software{Build: entry.Name()}).Validate() == nil {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

// Obtain stores those of some programs that are missing. progress is as in download.Source.
func (s Store) Obtain(ctx context.Context, build Build, architecture string, names []string, progress func(string, int64, int64)) error {
	if s.Has(build.ID, architecture, names) {
		// This keeps Prune away until the cluster's description names the build.
		_ = os.Chtimes(s.Path(build.ID, "", ""), time.Time{}, time.Now())
		return nil
	}
	if IsImported(build.ID) && (build.from == "" || architecture != runtime.GOARCH) {
		return fmt.Errorf("Kubernetes %s came from a folder, and its programs for %s are not here: give --kubernetes-from or --kubernetes-version", build.Version, architecture) //nolint:staticcheck // It is a name.
	}
	return s.Fill(ctx, build.ID, architecture, names, func(name, path string) error {
		if build.from != "" {
			return copyProgram(filepath.Join(build.from, name), path)
		}
		url := fmt.Sprintf("%s/%s/bin/linux/%s/%s", build.mirror, build.Version, architecture, name)
		err := download.Source{Client: http.DefaultClient, Progress: progress}.Program(ctx, url, path)
		if err != nil && ctx.Err() == nil {
			return explain(fmt.Errorf("fetch Kubernetes %s: %w", build.Version, err))
		}
		return err
	})
}

// Fill has place put each program at its path, while no other process does.
func (s Store) Fill(ctx context.Context, id, architecture string, names []string, place func(name, path string) error) error {
	dir := s.Path(id, architecture, "")
	if err := disk.MakeFolder(dir, 0o755); err != nil {
		return err
	}
	unlock, err := disk.Lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	for _, name := range names {
		if err := place(name, s.Path(id, architecture, name)); err != nil {
			return err
		}
	}
	return nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return download.Place(source, to)
}

// Prune removes the builds from folders that are not needed, and were not used for a day. Fetched ones stay, as a cache.
func (s Store) Prune(needed []string) (err error) {
	for _, id := range s.IDs() {
		if info, statErr := os.Stat(s.Path(id, "", "")); statErr == nil && IsImported(id) && !slices.Contains(needed, id) && time.Since(info.ModTime()) > 24*time.Hour {
			err = errors.Join(err, disk.RemoveTree(s.Path(id, "", "")))
		}
	}
	return err
}

// ProgramsOf lists those that a node needs.
func ProgramsOf(controlPlane bool) []string {
	if controlPlane {
		return Programs
	}
	return WorkerPrograms
}
