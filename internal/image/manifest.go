package image

import (
	"encoding/json"
	"fmt"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// MaxMetadataSize limits a manifest, index or configuration, since those are read into memory.
const MaxMetadataSize = 8 << 20

// NewManifest encodes the manifest of an image.
func NewManifest(config ocispec.Descriptor, layers []ocispec.Descriptor) ([]byte, error) {
	config.MediaType = ocispec.MediaTypeImageConfig
	return json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    config,
		Layers:    append([]ocispec.Descriptor{}, layers...),
	})
}

// Describe returns the descriptor of an encoded manifest or index.
func Describe(data []byte) (ocispec.Descriptor, error) {
	var document struct {
		MediaType string               `json:"mediaType"`
		Manifests []ocispec.Descriptor `json:"manifests"`
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("not a manifest: %w", err)
	}
	descriptor := ocispec.Descriptor{MediaType: document.MediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	// Only OCI's formats may leave the type out.
	if descriptor.MediaType == "" {
		descriptor.MediaType = ocispec.MediaTypeImageManifest
		if document.Manifests != nil {
			descriptor.MediaType = ocispec.MediaTypeImageIndex
		}
	}
	return descriptor, nil
}
