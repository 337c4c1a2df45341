package node

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/pkg/archive"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/layerfs"
)

// settle leaves an image whole and on disk: it seals the layers that are new, and unpacks
// the damaged ones again. With check, it also looks whether each seal still holds.
func (h holder) settle(ctx context.Context, record images.Image, check bool) error {
	layers, diffs, err := h.layersOf(ctx, record)
	if err != nil {
		return err
	}
	for i, id := range identity.ChainIDs(slices.Clone(diffs)) {
		info, err := h.layers().Stat(ctx, id.String())
		if errdefs.IsNotFound(err) {
			return nil // The rest is not unpacked.
		} else if err != nil {
			return err
		}
		seal := info.Labels[sealLabel]
		if seal != "" && seal != damaged && (!check || sealHolds(seal)) {
			continue
		}
		folders, err := h.folders(ctx, info.Name)
		if err == nil && seal != "" {
			slog.Warn("unpacking a layer again, since it may be damaged", "image", record.Name, "layer", diffs[i])
			err = h.unpackAgain(ctx, record.Name, layers[i], diffs[i], folders)
		}
		if err == nil {
			err = h.seal(ctx, info.Name, folders[0])
		}
		if err != nil {
			return fmt.Errorf("layer %s: %w", diffs[i], err)
		}
	}
	return nil
}

// layersOf returns an image's layers, and the digests that they have without compression.
func (h holder) layersOf(ctx context.Context, record images.Image) ([]ocispec.Descriptor, []digest.Digest, error) {
	return readLayers(ctx, h.client.ContentStore(), record.Target)
}

func readLayers(ctx context.Context, store content.Provider, target ocispec.Descriptor) ([]ocispec.Descriptor, []digest.Digest, error) {
	manifest, err := images.Manifest(ctx, store, target, platforms.Default())
	if err != nil {
		return nil, nil, err
	}
	diffs, err := images.RootFS(ctx, store, manifest.Config)
	layers := slices.DeleteFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return !images.IsLayerType(layer.MediaType) })
	if err == nil && len(diffs) != len(layers) {
		err = errors.New("its manifest and its configuration disagree about its layers")
	}
	return layers, diffs, err
}

// mendMetadata replaces those of an image's indexes, manifests and configurations that do not match their digests.
func (h holder) mendMetadata(ctx context.Context, record images.Image) error {
	children := images.ChildrenHandler(h.client.ContentStore())
	return images.Walk(ctx, images.HandlerFunc(func(ctx context.Context, part ocispec.Descriptor) ([]ocispec.Descriptor, error) {
		// Of an index, only this machine's platform is here.
		if _, err := h.client.ContentStore().Info(ctx, part.Digest); images.IsLayerType(part.MediaType) || errdefs.IsNotFound(err) {
			return nil, nil
		}
		if !h.content(part.Digest).Intact(part.Digest) {
			slog.Warn("fetching a damaged part of an image again", "image", record.Name, "digest", part.Digest)
			if err := h.fetchAgain(ctx, record.Name, part); err != nil {
				return nil, err
			}
		}
		return children(ctx, part)
	}), record.Target)
}

func (h holder) fetchAgain(ctx context.Context, name string, part ocispec.Descriptor) error {
	data, err := h.fetchMetadata(ctx, name, part)
	if err != nil {
		return err
	}
	if err := disk.WriteFile(h.content(part.Digest).Path(part.Digest), data, 0o444); err != nil {
		return err
	}
	return h.announceImages(ctx)
}

// announceImages changes nothing, but makes the CRI service read each image again. At its start, it passes over the damaged ones.
func (h holder) announceImages(ctx context.Context) error {
	records, err := h.client.ImageService().List(ctx)
	for _, record := range records {
		if _, err := h.client.ImageService().Update(ctx, record, "labels."+managedLabel); err != nil && !errdefs.IsNotFound(err) {
			return err
		}
	}
	return err
}

func (h holder) content(id digest.Digest) blob.Dir {
	return blob.Dir(filepath.Join(h.config.ContentDir, id.Algorithm().String()))
}

// unpackAgain exchanges a layer's folder for a new one, because containerd cannot remove a layer
// that a container has. The old one is kept until the next boot, for the containers that run on it.
func (h holder) unpackAgain(ctx context.Context, name string, layer ocispec.Descriptor, diff digest.Digest, folders []string) error {
	var packed io.ReadCloser
	var err error
	if stored := h.content(layer.Digest); stored.Intact(layer.Digest) {
		packed, err = stored.Open(layer.Digest)
	} else {
		packed, err = h.fetch(ctx, name, layer)
	}
	if err != nil {
		return err
	}
	defer packed.Close()
	fresh := filepath.Join(h.config.ScrapDir, rand.Text())
	if err := errors.Join(os.MkdirAll(h.config.ScrapDir, 0o700), os.Mkdir(fresh, 0o755), os.Chmod(fresh, 0o755)); err != nil {
		return err
	}
	if err = unpack(ctx, packed, diff, fresh, folders[1:]); err == nil {
		err = unix.Renameat2(unix.AT_FDCWD, fresh, unix.AT_FDCWD, folders[0], unix.RENAME_EXCHANGE)
	}
	if err != nil {
		return errors.Join(err, disk.RemoveTree(fresh))
	}
	return nil
}

// unpack does what containerd does for its overlay snapshotter.
func unpack(ctx context.Context, packed io.Reader, diff digest.Digest, folder string, below []string) error {
	plain, err := compression.DecompressStream(packed)
	if err != nil {
		return err
	}
	defer plain.Close()
	if err := diff.Validate(); err != nil {
		return err
	}
	verifier := diff.Verifier()
	verified := io.TeeReader(plain, verifier)
	if _, err := archive.Apply(ctx, folder, verified, archive.WithConvertWhiteout(convertWhiteout), archive.WithParents(below)); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, verified); err != nil || verifier.Verified() {
		return err
	}
	return errDamagedCopy
}

var errDamagedCopy = errors.New("its stored copy is damaged: load the image again, or run `raftup image prune` if it was pulled")

func convertWhiteout(entry *tar.Header, path string) (keep bool, err error) {
	if filepath.Base(path) == ".wh..wh..opq" {
		return false, unix.Setxattr(filepath.Dir(path), layerfs.OpaqueAttribute(), []byte("y"), 0)
	}
	return archive.OverlayConvertWhiteout(entry, path)
}
