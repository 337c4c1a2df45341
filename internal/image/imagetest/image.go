// Package imagetest makes images, archives and a mock registry for tests.
package imagetest

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"maps"
	"runtime"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
)

// Files maps names to content.
type Files map[string][]byte

// Tar archives the files, executable, in the order of their names.
func (f Files) Tar() []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		check(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(f[name]))}))
		_, err := archive.Write(f[name])
		check(err)
	}
	check(archive.Close())
	return buffer.Bytes()
}

// Image is an image of one platform, or an index of such.
type Image struct {
	Descriptor ocispec.Descriptor
	// ID and Layers are empty for an index.
	ID     digest.Digest
	Layers []digest.Digest
	Blobs  map[digest.Digest][]byte
}

// New makes an image for this machine, with one layer for each Files.
func New(layers ...Files) Image { return For(runtime.GOARCH, layers...) }

// For is New for any architecture.
func For(architecture string, layers ...Files) Image {
	var archives [][]byte
	for _, layer := range layers {
		archives = append(archives, layer.Tar())
	}
	return FromLayers(architecture, archives...)
}

// FromLayers is For with layers that are archives already, or garbage.
func FromLayers(architecture string, layers ...[]byte) Image {
	made := Image{Blobs: map[digest.Digest][]byte{}}
	var descriptors []ocispec.Descriptor
	for _, layer := range layers {
		descriptors = append(descriptors, made.add(ocispec.MediaTypeImageLayer, layer))
		made.Layers = append(made.Layers, digest.FromBytes(layer))
	}
	platform := ocispec.Platform{OS: "linux", Architecture: architecture}
	config := made.add(ocispec.MediaTypeImageConfig, encode(ocispec.Image{
		Platform: platform,
		RootFS:   ocispec.RootFS{Type: "layers", DiffIDs: made.Layers},
	}))
	manifest, err := image.NewManifest(config, descriptors)
	check(err)
	made.ID, made.Descriptor = config.Digest, made.add(ocispec.MediaTypeImageManifest, manifest)
	made.Descriptor.Platform = &platform
	return made
}

// Index joins images of several platforms.
func Index(images ...Image) Image {
	made := Image{Blobs: map[digest.Digest][]byte{}}
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}
	for _, part := range images {
		maps.Copy(made.Blobs, part.Blobs)
		index.Manifests = append(index.Manifests, part.Descriptor)
	}
	made.Descriptor = made.add(index.MediaType, encode(index))
	return made
}

// Annotated returns the image with an annotation on its entry in an index.
func (i Image) Annotated(key, value string) Image {
	i.Descriptor.Annotations = map[string]string{key: value}
	return i
}

// Named returns the image with the name that a Layout or DockerLayout gives it.
func (i Image) Named(name string) Image { return i.Annotated(ocispec.AnnotationRefName, name) }

func (i Image) add(mediaType string, data []byte) ocispec.Descriptor {
	i.Blobs[digest.FromBytes(data)] = data
	return ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

// BlobPath is where a Layout has a blob.
func BlobPath(id digest.Digest) string { return "blobs/sha256/" + id.Encoded() }

// Layout is an OCI image layout.
func Layout(images ...Image) Files {
	index := Index(images...)
	files := Files{ocispec.ImageLayoutFile: encode(ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion})}
	for id, data := range index.Blobs {
		if id == index.Descriptor.Digest {
			files[ocispec.ImageIndexFile] = data
		} else {
			files[BlobPath(id)] = data
		}
	}
	return files
}

// DockerLayout is what `docker save` wrote before version 25.
func DockerLayout(images ...Image) Files {
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	files := Files{}
	var entries []entry
	for _, part := range images {
		saved := entry{Config: part.ID.Encoded() + ".json"}
		files[saved.Config] = part.Blobs[part.ID]
		if name := part.Descriptor.Annotations[ocispec.AnnotationRefName]; name != "" {
			saved.RepoTags = []string{name}
		}
		for _, layer := range part.Layers {
			saved.Layers = append(saved.Layers, layer.Encoded()+"/layer.tar")
			files[layer.Encoded()+"/layer.tar"] = part.Blobs[layer]
		}
		entries = append(entries, saved)
	}
	files["manifest.json"] = encode(entries)
	return files
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	check(err)
	return data
}

// check is for writes to memory, which cannot fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
