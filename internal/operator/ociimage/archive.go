package ociimage

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
)

// writeArchive writes an OCI layout, with the manifest.json that older
// versions of docker load need beside it.
func writeArchive(out io.Writer, name reference.NamedTagged, config []byte, layer ocispec.Descriptor, content io.Reader) error {
	configDigest := digest.FromBytes(config)
	manifest, err := image.NewManifest(ocispec.Descriptor{Digest: configDigest, Size: int64(len(config))}, []ocispec.Descriptor{layer})
	if err != nil {
		return err
	}
	entry := ocispec.Descriptor{
		MediaType:   ocispec.MediaTypeImageManifest,
		Digest:      digest.FromBytes(manifest),
		Size:        int64(len(manifest)),
		Annotations: map[string]string{images.AnnotationImageName: name.String(), ocispec.AnnotationRefName: name.Tag()},
	}
	layout, layoutErr := json.Marshal(ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion})
	index, indexErr := json.Marshal(ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageIndex,
		Manifests: []ocispec.Descriptor{entry},
	})
	docker, dockerErr := json.Marshal(tarball.Manifest{{
		Config:   blobPath(configDigest),
		RepoTags: []string{name.String()},
		Layers:   []string{blobPath(layer.Digest)},
	}})
	if err := errors.Join(layoutErr, indexErr, dockerErr); err != nil {
		return err
	}
	files := tar.NewWriter(out)
	for _, file := range []struct {
		name string
		data []byte
	}{
		{ocispec.ImageLayoutFile, layout},
		{ocispec.ImageIndexFile, index},
		{"manifest.json", docker},
		{blobPath(entry.Digest), manifest},
		{blobPath(configDigest), config},
	} {
		if err := add(files, file.name, 0o644, int64(len(file.data)), bytes.NewReader(file.data)); err != nil {
			return err
		}
	}
	if err := add(files, blobPath(layer.Digest), 0o644, layer.Size, content); err != nil {
		return err
	}
	return files.Close()
}

func blobPath(blob digest.Digest) string {
	return path.Join(ocispec.ImageBlobsDir, blob.Algorithm().String(), blob.Encoded())
}
