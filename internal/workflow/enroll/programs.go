package enroll

import (
	"context"
	"fmt"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/workflow/cluster"
)

// obtainBuild stores the cluster's Kubernetes for the machine's architecture, since machines fetch it from here.
func (r *run) obtainBuild(ctx context.Context, j *job) error {
	store := kubebuild.Store(r.cluster.Folder.Home.BuildsDir())
	id, architecture := j.machine.Software.Build, j.executable.architecture.Go
	r.obtaining.Lock()
	defer r.obtaining.Unlock()
	// The control planes of a detached cluster have their own architecture's.
	if r.PrintHost || r.cluster.Spec.Detached && j.machine.Software.Release == r.cluster.Spec.Release {
		return nil
	} else if store.Has(id, architecture, kubebuild.WorkerPrograms) {
		return r.shareBuild(ctx, id, architecture)
	}
	build, err := kubebuild.Recall(id, kubebuild.Wish{})
	if err != nil {
		return err
	}
	if kubebuild.IsImported(id) {
		return fmt.Errorf("the cluster's Kubernetes %s came from a folder, and has no programs for %s: "+
			"move it to a released version with `raftup upgrade --kubernetes-version`", build.Version, architecture)
	}
	if r.DryRun {
		j.Changes = append(j.Changes, fmt.Sprintf("fetch Kubernetes %s for %s to this computer", build.Version, architecture))
		return nil
	}
	j.say(fmt.Sprintf("fetching Kubernetes %s for %s", build.Version, architecture))
	if err := store.Obtain(ctx, build, architecture, kubebuild.WorkerPrograms, func(name string, done, _ int64) {
		patience.Reached(ctx, "%d MiB of %s for %s", done>>20, name, architecture)
	}); err != nil {
		return err
	}
	return r.shareBuild(ctx, id, architecture)
}

func (r *run) shareBuild(ctx context.Context, id, architecture string) error {
	if r.DryRun {
		return nil
	}
	return r.cluster.ShareBuild(ctx, id, architecture)
}

func programsDir(c *cluster.Cluster, node string) string {
	return registry.ProgramsDir(c.Folder.ImagesDir(), node)
}

// storePrograms lets the registry make built-in images that a machine with another executable can run.
// They are served to that machine alone, since they come from it.
func (r *run) storePrograms(j *job) error {
	if r.cluster.Spec.Detached {
		return nil // The control planes ask the machine themselves.
	}
	packed := map[string][]byte{}
	if !r.isClusters(j.executable) {
		for _, name := range registry.Programs() {
			program, err := call(j.session, machineapi.Helper, name)
			if err != nil {
				return fmt.Errorf("get %s from its executable: %w", name, err)
			}
			packed[name] = program
		}
	}
	return registry.KeepPrograms(r.cluster.Folder.ImagesDir(), j.Node, packed)
}
