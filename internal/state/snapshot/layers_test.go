package snapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/containerd/containerd/v2/plugins/snapshots/overlay"
)

func TestOnlyFinishedLayersAreShared(t *testing.T) {
	folder, store, ctx := t.TempDir(), newStore(t), t.Context()
	snapshotter, err := overlay.NewSnapshotter(filepath.Join(folder, "nodes/worker-1", snapshotterDir))
	must(t, err)
	defer snapshotter.Close()
	begin := func(name string) {
		mounts, err := snapshotter.Prepare(ctx, "active-"+name, "")
		must(t, err)
		must(t, os.WriteFile(filepath.Join(mounts[0].Source, name), []byte(name), 0o644))
	}
	finish := func(name string) { must(t, snapshotter.Commit(ctx, name, "active-"+name)) }
	for _, name := range []string{"layer", "removed", "late", "container"} {
		begin(name)
	}
	finish("layer")
	finish("removed")

	draft, err := store.Draft(ctx)
	must(t, err)
	pauses := 0
	_, err = draft.Capture(ctx, folder, NewManifest(sampleCluster(), time.Now()), func(ctx context.Context, work func(context.Context) error) error {
		if pauses++; pauses == 2 {
			finish("late")
			must(t, snapshotter.Remove(ctx, "removed"))
		}
		return work(ctx)
	})
	must(t, err)
	shared := map[string]bool{}
	for _, entry := range draft.tree.Entries {
		if entry.Data != 0 {
			shared[filepath.Base(entry.Path)] = entry.Shared
		}
	}
	if len(shared) != 3 || !shared["layer"] || !shared["late"] || shared["metadata.db"] {
		t.Errorf("the files, and whether they are shared: %v", shared)
	}
	must(t, errors.Join(draft.tree.Verify(ctx), draft.Close()))
}
