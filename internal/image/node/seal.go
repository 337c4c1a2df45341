package node

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/linux/disk"
)

// containerd records a layer as unpacked before its files are on disk. So each layer is synced and then
// sealed with a label. After a boot, a layer with no seal may have lost files, and is unpacked again.
const (
	// sealLabel holds a layer's fingerprint and its folder, or else damaged.
	sealLabel = "raftup.v1.seal"
	damaged   = "damaged"

	snapshotter = "overlayfs"
)

func (h holder) layers() snapshots.Snapshotter { return h.client.SnapshotService(snapshotter) }

// listLayers leaves out containers' own layers, and whatever else is not named by a digest.
func (h holder) listLayers(ctx context.Context) (layers []snapshots.Info, err error) {
	err = h.layers().Walk(ctx, func(_ context.Context, info snapshots.Info) error {
		if info.Kind == snapshots.KindCommitted && digest.Digest(info.Name).Validate() == nil {
			layers = append(layers, info)
		}
		return nil
	})
	if errdefs.IsNotFound(err) {
		return nil, nil // The node has never had an image.
	}
	return layers, err
}

// folders returns a layer's folder, followed by those of the layers below it.
func (h holder) folders(ctx context.Context, layer string) ([]string, error) {
	view := "raftup-" + rand.Text()
	mounts, err := h.layers().View(ctx, view, layer)
	if err != nil {
		return nil, err
	}
	defer func() { _ = h.layers().Remove(ctx, view) }() // containerd's collector may have come first.
	top, below := foldersOf(mounts[0])
	if top != "" {
		return []string{top}, nil
	}
	return below, nil
}

func (h holder) seal(ctx context.Context, layer, folder string) error {
	if err := errors.Join(disk.SyncTree(ctx, folder), disk.Sync(filepath.Dir(filepath.Dir(folder)))); err != nil {
		return err
	}
	sum, err := fingerprint(folder)
	if err != nil {
		return err
	}
	return h.label(ctx, layer, sum+" "+folder)
}

func (h holder) label(ctx context.Context, layer, seal string) error {
	_, err := h.layers().Update(ctx, snapshots.Info{Name: layer, Labels: map[string]string{sealLabel: seal}}, "labels."+sealLabel)
	return err
}

func sealHolds(seal string) bool {
	sealed, folder, found := strings.Cut(seal, " ")
	if !found {
		return false
	}
	sum, err := fingerprint(folder)
	return err == nil && sum == sealed
}

// fingerprint covers the name and mode of everything in a folder, and each file's size and time.
// Reading the content as well would make a start take minutes.
func fingerprint(folder string) (string, error) {
	sum := sha256.New()
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		fmt.Fprintf(sum, "%s\x00%o", path[len(folder):], info.Mode())
		if info.Mode().IsRegular() {
			fmt.Fprintf(sum, " %d %d", info.Size(), info.ModTime().Unix())
		}
		sum.Write([]byte{0})
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}
