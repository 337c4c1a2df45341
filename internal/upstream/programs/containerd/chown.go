package containerd

import (
	"context"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/containerd/v2/plugins"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"
)

// copyInsteadOfMapping has containerd give a pod with hostUsers: false a copy of its image, as it does on an old kernel.
// It would otherwise map the image's ids by a mount, which only the host's root may do, and it has no setting for that.
func copyInsteadOfMapping() {
	all := registry.Graph(func(*plugin.Registration) bool { return false })
	registry.Reset()
	for _, registration := range all {
		if initialise := registration.InitFn; registration.Type == plugins.SnapshotPlugin && registration.ID == "overlayfs" {
			registration.InitFn = func(c *plugin.InitContext) (any, error) {
				instance, err := initialise(c)
				overlays, isOverlays := instance.(overlaySnapshotter)
				if err != nil || !isOverlays {
					return instance, err
				}
				c.Meta.Capabilities = slices.DeleteFunc(c.Meta.Capabilities, func(name string) bool { return strings.HasSuffix(name, "remap-ids") })
				return unmapped{overlays}, nil
			}
		}
		registry.Register(&registration)
	}
}

type overlaySnapshotter interface {
	snapshots.Snapshotter
	snapshots.Cleaner
}

// unmapped hands out mounts that map no ids.
type unmapped struct{ overlaySnapshotter }

func (u unmapped) Prepare(ctx context.Context, key, parent string, options ...snapshots.Opt) ([]mount.Mount, error) {
	mounts, err := u.overlaySnapshotter.Prepare(ctx, key, parent, options...)
	return mount.RemoveIDMapOption(mounts), err
}

func (u unmapped) View(ctx context.Context, key, parent string, options ...snapshots.Opt) ([]mount.Mount, error) {
	mounts, err := u.overlaySnapshotter.View(ctx, key, parent, options...)
	return mount.RemoveIDMapOption(mounts), err
}

func (u unmapped) Mounts(ctx context.Context, key string) ([]mount.Mount, error) {
	mounts, err := u.overlaySnapshotter.Mounts(ctx, key)
	return mount.RemoveIDMapOption(mounts), err
}
