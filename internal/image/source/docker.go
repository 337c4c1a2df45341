package source

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/store"
)

// dockerEntry is an image in the manifest.json of `docker save`.
type dockerEntry struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// readDocker makes each image's manifest, which this format lacks. Layers stay
// as they are: compressing them would cost more than the copy to a node saves.
func (r *Reader) readDocker(ctx context.Context, from files, list []byte, fallbackName string) ([]store.Image, error) {
	var entries []dockerEntry
	if err := decode(list, &entries, dockerManifestFile); err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errNoImage
	} else if len(entries) > maxImages {
		return nil, errTooManyImages()
	}
	picker := picker{Reader: r, parallel: 1, stage: func(ocispec.Descriptor) error { return nil }}
	var staged []store.Image
	for _, entry := range entries {
		if len(entry.RepoTags) == 0 {
			entry.RepoTags = []string{""}
			if len(entries) == 1 {
				entry.RepoTags[0] = fallbackName
			}
		}
		manifest, err := r.makeManifest(ctx, from, entry)
		if err != nil {
			return nil, about(entry.RepoTags[0], err)
		}
		picked, err := picker.pick(ctx, []ocispec.Descriptor{manifest})
		if err != nil {
			return nil, about(entry.RepoTags[0], err)
		}
		for _, picked.Name = range entry.RepoTags {
			staged = append(staged, picked)
			// This is how ko and crane name the file. They leave out the manifest whose digest they print.
			if r.Renamed != nil && strings.HasPrefix(entry.Config, "sha256:") {
				r.Renamed(picked)
			}
		}
	}
	return staged, nil
}

func (r *Reader) makeManifest(ctx context.Context, from files, entry dockerEntry) (manifest ocispec.Descriptor, err error) {
	config, err := need(from, entry.Config)
	if err != nil {
		return manifest, err
	}
	// The file's name is the only record of what it should hold.
	if named := digestInName(entry.Config); named.Validate() == nil && named != config.Digest {
		return manifest, fmt.Errorf("%q is damaged: its digest is %s", entry.Config, config.Digest)
	}
	settings, err := readJSON[ocispec.Image](r.Staging, config)
	if err != nil {
		return manifest, err
	}
	if len(settings.RootFS.DiffIDs) != len(entry.Layers) {
		return manifest, errLayerCount(len(entry.Layers), settings)
	}
	layers := make([]ocispec.Descriptor, len(entry.Layers))
	for i, name := range entry.Layers {
		if layers[i], err = need(from, name); err != nil {
			return manifest, err
		}
		if layers[i], err = r.checkLayer(ctx, layers[i], settings.RootFS.DiffIDs[i]); err != nil {
			return manifest, fmt.Errorf("%q is damaged: %w", name, err)
		}
	}
	encoded, err := image.NewManifest(config, layers)
	if err != nil {
		return manifest, err
	}
	manifest, err = r.Staging.PutBytes(encoded)
	manifest.MediaType = ocispec.MediaTypeImageManifest
	return manifest, err
}

// digestInName reads HEX.json, sha256:HEX and blobs/sha256/HEX.
func digestInName(name string) digest.Digest {
	name = strings.TrimPrefix(strings.TrimSuffix(path.Base(name), ".json"), "sha256:")
	return digest.NewDigestFromEncoded(digest.SHA256, name)
}

// checkLayer compares a layer with the digest of its unpacked form, and finds its media type.
func (r *Reader) checkLayer(ctx context.Context, layer ocispec.Descriptor, want digest.Digest) (ocispec.Descriptor, error) {
	layer.MediaType = ocispec.MediaTypeImageLayer
	if layer.Digest == want {
		return layer, nil
	}
	file, err := r.Staging.Open(layer.Digest)
	if err != nil {
		return layer, err
	}
	defer file.Close()
	unpacked, kind, err := decompress(ctx, meter{ctx, file, func(int) {}})
	if err != nil {
		return layer, err
	}
	defer unpacked.Close()
	got, limited := layer.Digest, io.LimitReader(unpacked, maxArchiveSize)
	switch kind {
	case withGzip, withZstd:
		layer.MediaType += "+" + string(kind)
		got, err = digest.FromReader(limited)
	case withBzip2, withXZ:
		// containerd reads neither.
		layer, err = r.Staging.Put(limited)
		got, layer.MediaType = layer.Digest, ocispec.MediaTypeImageLayer
	}
	if err == nil && got != want {
		err = fmt.Errorf("its digest is %s instead of %q", got, want)
	}
	return layer, err
}
