package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/store"
)

const (
	maxIndexDepth = 4
	maxLayers     = 1000
)

var errNoImage = errors.New("there is no container image in it")

// picker chooses the platforms of an image, and stages what those need.
type picker struct {
	*Reader
	// stage gets a piece, whose digest is valid, into the staging folder.
	stage    func(ocispec.Descriptor) error
	parallel int
}

// candidate is one platform's manifest.
type candidate struct {
	manifest ocispec.Descriptor
	platform ocispec.Platform
}

func (p picker) pick(ctx context.Context, roots []ocispec.Descriptor) (store.Image, error) {
	budget := maxImages
	all, err := p.candidates(roots, 0, &budget)
	if err != nil {
		return store.Image{}, err
	}
	var taken []part
	var lacks error
	for _, wanted := range p.wanted() {
		one, err := p.pickOne(ctx, roots, all, wanted)
		if err == nil {
			taken = append(taken, one)
		} else if _, lacking := errors.AsType[lackError](err); !lacking {
			return store.Image{}, err
		} else if lacks == nil {
			lacks = err
		}
	}
	if len(taken) == 0 {
		return store.Image{}, lacks
	}
	return p.join(roots, taken)
}

// lackError is about a platform that an image does not have, or that was not saved with it.
type lackError struct{ error }

func (e lackError) Unwrap() error { return e.error }

func (p picker) pickOne(ctx context.Context, roots []ocispec.Descriptor, all []candidate, wanted ocispec.Platform) (part, error) {
	suitable := rank(all, wanted)
	if len(suitable) == 0 {
		return part{}, lackError{errNoPlatform(all, wanted)}
	}
	if len(roots) > 1 && len(suitable) > 1 && suitable[0].manifest.Digest != suitable[1].manifest.Digest &&
		platforms.Format(suitable[0].platform) == platforms.Format(suitable[1].platform) {
		return part{}, errors.New("several images share this name, or have none: save each under a name of its own")
	}
	staged, err := p.stageImage(ctx, suitable[0])
	if errors.Is(err, errMissing) && len(all) > 1 {
		// Docker lists every platform, but saves only those that it has pulled.
		return part{}, lackError{fmt.Errorf("platform %s: %w (if it was saved for another platform, name that with --platform)", platforms.Format(wanted), err)}
	}
	return part{staged, suitable[0], wanted}, err
}

func (p picker) candidates(entries []ocispec.Descriptor, depth int, budget *int) ([]candidate, error) {
	if depth > maxIndexDepth {
		return nil, fmt.Errorf("indexes are nested deeper than the limit of %d", maxIndexDepth)
	}
	if *budget -= len(entries); *budget < 0 {
		return nil, errTooManyImages()
	}
	var all []candidate
	for _, entry := range entries {
		switch {
		case images.IsIndexType(entry.MediaType):
			index, err := fetchJSON[ocispec.Index](p, entry)
			if err != nil {
				return nil, err
			}
			nested, err := p.candidates(index.Manifests, depth+1, budget)
			if err != nil {
				return nil, err
			}
			all = append(all, nested...)
		case !images.IsManifestType(entry.MediaType):
		case entry.Platform != nil:
			// buildx files attestations under this platform.
			if entry.Platform.OS != "unknown" {
				all = append(all, candidate{entry, *entry.Platform})
			}
		default:
			_, settings, err := p.readImage(entry)
			if err == nil {
				all = append(all, candidate{entry, settings.Platform})
			} else if !errors.Is(err, errNoImage) {
				return nil, err
			}
		}
	}
	return all, nil
}

// rank returns the candidates that can run on a platform, the best first.
func rank(all []candidate, platform ocispec.Platform) []candidate {
	matcher := platforms.Only(platform)
	suitable := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool {
		return c.platform.Architecture != "" && !matcher.Match(c.platform)
	})
	sort.SliceStable(suitable, func(i, j int) bool { return matcher.Less(suitable[i].platform, suitable[j].platform) })
	return suitable
}

func (p picker) readImage(entry ocispec.Descriptor) (manifest ocispec.Manifest, settings ocispec.Image, err error) {
	if manifest, err = fetchJSON[ocispec.Manifest](p, entry); err != nil {
		return manifest, settings, err
	}
	if !images.IsConfigType(manifest.Config.MediaType) ||
		slices.ContainsFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return !images.IsLayerType(layer.MediaType) }) {
		return manifest, settings, errNoImage
	}
	settings, err = fetchJSON[ocispec.Image](p, manifest.Config)
	return manifest, settings, err
}

func (p picker) stageImage(ctx context.Context, chosen candidate) (staged store.Image, err error) {
	manifest, settings, err := p.readImage(chosen.manifest)
	switch {
	case err != nil:
		return staged, err
	case len(manifest.Layers) == 0 || len(manifest.Layers) > maxLayers:
		return staged, fmt.Errorf("it has %d layers, and must have from 1 to %d", len(manifest.Layers), maxLayers)
	case len(manifest.Layers) != len(settings.RootFS.DiffIDs):
		return staged, errLayerCount(len(manifest.Layers), settings)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.parallel)
	for _, layer := range manifest.Layers {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return p.fetch(layer)
		})
	}
	staged.Digest, staged.ID, staged.Platform = chosen.manifest.Digest, manifest.Config.Digest, platforms.Format(chosen.platform)
	for _, piece := range append(manifest.Layers, manifest.Config, chosen.manifest) {
		staged.Blobs = append(staged.Blobs, piece.Digest)
	}
	return staged, group.Wait()
}

func (p picker) fetch(piece ocispec.Descriptor) error {
	if piece.Digest.Validate() != nil || piece.Digest.Algorithm() != digest.SHA256 {
		return fmt.Errorf("%q is not a SHA-256 digest", piece.Digest)
	}
	if err := p.stage(piece); err != nil {
		return err
	}
	info, err := os.Stat(p.Staging.Path(piece.Digest))
	if err == nil && info.Size() != piece.Size {
		return fmt.Errorf("%s has %d bytes, but is listed with %d", piece.Digest, info.Size(), piece.Size)
	}
	return err
}

func fetchJSON[T any](p picker, piece ocispec.Descriptor) (value T, err error) {
	if err := p.fetch(piece); err != nil {
		return value, err
	}
	return readJSON[T](p.Staging, piece)
}

func readJSON[T any](dir blob.Dir, piece ocispec.Descriptor) (value T, err error) {
	data, err := dir.Read(piece.Digest)
	if err == nil {
		err = decode(data, &value, piece.Digest.String())
	}
	return value, err
}

func isManifestOrIndex(piece ocispec.Descriptor) bool {
	return images.IsManifestType(piece.MediaType) || images.IsIndexType(piece.MediaType)
}

func errNoPlatform(all []candidate, wanted ocispec.Platform) error {
	if len(all) == 0 {
		return errNoImage
	}
	var offered []string
	for _, c := range all {
		offered = append(offered, strconv.Quote(platforms.Format(c.platform)))
	}
	return fmt.Errorf("it is for %s, not %s: rebuild it, or load it anyway with --platform",
		strings.Join(slices.Compact(offered), ", "), platforms.Format(wanted))
}

func errLayerCount(count int, settings ocispec.Image) error {
	return fmt.Errorf("it has %d layers, but its configuration lists %d", count, len(settings.RootFS.DiffIDs))
}
