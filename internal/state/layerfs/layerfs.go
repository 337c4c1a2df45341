// Package layerfs finds a sandbox's layers from outside it.
package layerfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/containerd/v2/core/snapshots/storage"
	"github.com/containerd/errdefs"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Dir holds a folder for each layer, which is named by its ID.
const Dir = nodefs.SnapshotterDir + "/snapshots"

// OpaqueAttribute marks a layer's folder that hides those below it. In a user namespace, overlays cannot use root's attributes.
func OpaqueAttribute() string {
	if machine.InUserNamespace() {
		return "user.overlay.opaque"
	}
	return "trusted.overlay.opaque"
}

// Layers are IDs.
type Layers struct {
	// Unpacked are images' finished layers.
	Unpacked []string
	// Containers hold what the kubelet's containers have written outside their volumes.
	Containers []string
}

// List reads a copy of the snapshotter's database, since containerd locks its own. The copy is in memory, since the disk may be full.
func List(ctx context.Context, node nodefs.Root) (layers Layers, err error) {
	root, err := os.OpenRoot(string(node))
	var data []byte
	if err == nil {
		defer root.Close()
		data, err = root.ReadFile(path.Join(".", nodefs.SnapshotterDir, "metadata.db"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return layers, nil // The node has never had an image.
	} else if err != nil {
		return layers, err
	}
	fd, err := unix.MemfdCreate("layers", unix.MFD_CLOEXEC)
	if err != nil {
		return layers, err
	}
	copied := os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", fd))
	defer copied.Close()
	if _, err := copied.Write(data); err != nil {
		return layers, err
	}
	database, err := storage.NewMetaStore(copied.Name())
	if err != nil {
		return layers, err
	}
	defer database.Close()
	err = database.WithTransaction(ctx, false, func(ctx context.Context) error {
		return storage.WalkInfo(ctx, func(ctx context.Context, info snapshots.Info) error {
			id, _, _, err := storage.GetInfo(ctx, info.Name)
			if info.Kind == snapshots.KindCommitted {
				layers.Unpacked = append(layers.Unpacked, id)
			} else if info.Kind == snapshots.KindActive && strings.HasPrefix(info.Name, "k8s.io/") {
				layers.Containers = append(layers.Containers, id)
			}
			return err
		})
	})
	if errdefs.IsNotFound(err) {
		return layers, nil // The database is empty.
	}
	return layers, err
}
