package source

import (
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image/store"
)

// part is what was staged for one platform.
type part struct {
	image  store.Image
	chosen candidate
	wanted ocispec.Platform
}

func (r *Reader) wanted() (wanted []ocispec.Platform) {
	if r.Platform != nil {
		return []ocispec.Platform{*r.Platform}
	}
	return r.nodePlatforms()
}

func (r *Reader) nodePlatforms() (all []ocispec.Platform) {
	for _, architecture := range r.Architectures {
		if architecture == runtime.GOARCH {
			all = append(all, platforms.DefaultSpec())
		} else {
			all = append(all, platforms.Normalize(ocispec.Platform{OS: "linux", Architecture: architecture}))
		}
	}
	if len(all) == 0 {
		return []ocispec.Platform{platforms.DefaultSpec()}
	}
	return all
}

// join makes one image of the parts, under a digest from which each node finds its own.
func (p picker) join(roots []ocispec.Descriptor, parts []part) (joined store.Image, err error) {
	joined = store.Image{Pin: parts[0].image.Pin}
	var names []string
	for _, one := range parts {
		joined.Blobs, names = append(joined.Blobs, one.image.Blobs...), append(names, one.image.Platform)
		// An image that names no architecture is for any.
		if p.Platform == nil && one.chosen.platform.Architecture != "" {
			if joined.IDs == nil {
				joined.IDs = map[string]digest.Digest{}
			}
			joined.IDs[one.wanted.Architecture] = one.image.ID
		}
	}
	joined.Platform = strings.Join(slices.Compact(names), ",")
	if len(roots) == 1 && !slices.ContainsFunc(parts, func(one part) bool { return !p.leadsTo(roots[0], one) }) {
		// The index's digest is the one that users know, and put in their pods.
		joined.Digest = roots[0].Digest
	} else if slices.ContainsFunc(parts, func(one part) bool { return one.image.Digest != joined.Digest }) {
		if joined.Digest, err = p.stageIndex(parts); err != nil {
			return joined, err
		}
	}
	joined.Blobs = slices.Compact(slices.Sorted(slices.Values(append(joined.Blobs, joined.Digest))))
	for _, id := range joined.Blobs {
		info, err := os.Stat(p.Staging.Path(id))
		if err != nil {
			return joined, err
		}
		joined.Size += info.Size()
	}
	return joined, nil
}

// leadsTo reports whether root is an index from which the nodes that a part is for would take just its manifest.
func (p picker) leadsTo(root ocispec.Descriptor, one part) bool {
	index, err := readJSON[ocispec.Index](p.Staging, root)
	if err != nil || !images.IsIndexType(root.MediaType) {
		return false
	}
	var listed []candidate
	for _, entry := range index.Manifests {
		if entry.Platform == nil || entry.Platform.Architecture == "" {
			return false
		}
		listed = append(listed, candidate{entry, *entry.Platform})
	}
	nodes := []ocispec.Platform{one.wanted}
	if p.Platform != nil {
		nodes = p.nodePlatforms()
	}
	return !slices.ContainsFunc(nodes, func(node ocispec.Platform) bool {
		suitable := rank(listed, node)
		return len(suitable) == 0 || suitable[0].manifest.Digest != one.chosen.manifest.Digest
	})
}

func (p picker) stageIndex(parts []part) (digest.Digest, error) {
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}
	for _, one := range parts {
		manifest := one.chosen.manifest
		index.Manifests = append(index.Manifests, ocispec.Descriptor{MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size, Platform: &one.wanted})
	}
	encoded, err := json.Marshal(index)
	if err != nil {
		return "", err
	}
	staged, err := p.Staging.PutBytes(encoded)
	return staged.Digest, err
}
