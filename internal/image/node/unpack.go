package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/containerd/v2/core/diff/apply"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/image"
)

// unpackAsFetched makes an image's layers straight from the registry's answers. A pull would first store each, and then read it again.
func (h holder) unpackAsFetched(ctx context.Context, pin image.Pin) error {
	_, target, err := h.resolver.Resolve(ctx, pin.Name)
	if err != nil {
		return err
	}
	source := remoteImage{h, pin.Name}
	layers, diffs, err := readLayers(ctx, source, target)
	if err := errors.Join(err, mount.SetTempMountLocation(h.config.MountsDir)); err != nil {
		return err
	}
	_, _ = mount.CleanupTempMounts(unix.MNT_DETACH) // Those of an agent that was killed only take room.
	applier := apply.NewFileSystemApplier(source)
	// Each is sealed while the next is unpacked, so that the disk and the CPU work at once.
	var sealing sync.WaitGroup
	defer sealing.Wait()
	var parent digest.Digest
	for i, id := range identity.ChainIDs(slices.Clone(diffs)) {
		folder, err := h.makeLayer(ctx, id, parent, func(mounts []mount.Mount) error {
			applied, err := applier.Apply(ctx, layers[i], mounts)
			if err == nil && applied.Digest != diffs[i] {
				return errDamagedCopy
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("layer %s: %w", diffs[i], err)
		} else if parent = id; folder != "" {
			sealing.Go(func() { _ = h.seal(ctx, id.String(), folder) }) // The settle that follows the pull tries again.
		}
	}
	return nil
}

// makeLayer returns the folder that it has had filled, or none if the node has the layer. The context's lease keeps it until an image does.
func (h holder) makeLayer(ctx context.Context, id, parent digest.Digest, fill func([]mount.Mount) error) (string, error) {
	key := "raftup-" + rand.Text()
	// With this label, containerd adds a layer that exists to the lease instead.
	mounts, err := h.layers().Prepare(ctx, key, parent.String(), snapshots.WithLabels(map[string]string{"containerd.io/snapshot.ref": id.String()}))
	if errdefs.IsAlreadyExists(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	folder, _ := foldersOf(mounts[0])
	if err = fill(mounts); err == nil {
		err = h.layers().Commit(ctx, id.String(), key)
	}
	if err == nil {
		return folder, nil
	}
	_ = h.layers().Remove(ctx, key) // Otherwise it goes with the lease.
	// The kubelet may have pulled it meanwhile.
	if errdefs.IsAlreadyExists(err) {
		return "", nil
	}
	return "", err
}

// foldersOf returns the folder that a mount writes to or binds, if any, and those below it.
func foldersOf(layer mount.Mount) (top string, below []string) {
	if layer.Type == "bind" {
		return layer.Source, nil
	}
	for _, option := range layer.Options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "upperdir":
			top = value
		case "lowerdir":
			below = strings.Split(value, ":")
		}
	}
	return top, below
}
