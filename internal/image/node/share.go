package node

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/disk"
)

// Layers returns the sealed layers of the images with these digests, each after its parent, or with none those of all images.
func Layers(ctx context.Context, config Config, of []digest.Digest) (layers []image.Layer, err error) {
	ctx = namespaces.WithNamespace(ctx, kubernetesNamespace)
	client, err := connect(ctx, config.ContainerdSocket)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	// It only reads, and so takes no turn.
	h, seen := holder{config: config, client: client}, map[digest.Digest]bool{}
	records, err := client.ImageService().List(ctx)
	for _, record := range records {
		if seen[record.Target.Digest] || len(of) > 0 && !slices.Contains(of, record.Target.Digest) {
			continue
		}
		seen[record.Target.Digest] = true
		_, diffs, _ := h.layersOf(ctx, record) // An image that cannot be read has none to share.
		for _, id := range identity.ChainIDs(diffs) {
			info, err := h.layers().Stat(ctx, id.String())
			sum, folder, sealed := strings.Cut(info.Labels[sealLabel], " ")
			if err != nil || !sealed {
				break
			} else if !seen[id] {
				layers = append(layers, image.Layer{ID: id, Parent: digest.Digest(info.Parent), Folder: folder, Fingerprint: sum})
			}
			seen[id] = true
		}
	}
	return layers, err
}

// take makes layers of the offers, which last until release unless an image has them by then. What it fails at is left to the pull.
func (h holder) take(ctx context.Context, offers []image.Layer) (release func()) {
	if len(offers) == 0 {
		return func() {}
	}
	leased, done, err := h.client.WithLease(ctx)
	if err != nil {
		return func() {}
	}
	for _, offer := range offers {
		if err := h.takeOne(leased, offer); err != nil {
			slog.Warn("unpacking a layer that another node has, since its copy is of no use", "layer", offer.ID, "error", err)
			break
		}
	}
	return func() { _ = done(context.WithoutCancel(ctx)) } // Otherwise it runs out.
}

func (h holder) takeOne(ctx context.Context, offer image.Layer) error {
	folder, err := h.makeLayer(ctx, offer.ID, offer.Parent, func(mounts []mount.Mount) error {
		folder, _ := foldersOf(mounts[0])
		if !isOffer(h.config, offer) || !sealHolds(offer.Fingerprint+" "+offer.Folder) {
			return errors.New("its files are not those that were sealed")
		}
		return disk.Exchange(offer.Folder, folder)
	})
	if err != nil || folder == "" {
		return err
	}
	return h.seal(ctx, offer.ID.String(), folder)
}

func isOffer(config Config, offer image.Layer) bool {
	return strings.HasPrefix(filepath.Clean(offer.Folder), config.OffersDir+"/")
}

func discard(config Config, offers []image.Layer) {
	if len(offers) > 0 {
		_ = disk.RemoveTree(config.OffersDir) // The next load or boot does it otherwise.
	}
}
