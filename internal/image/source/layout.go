package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/containerd/containerd/v2/core/images"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/store"
)

const (
	dockerManifestFile = "manifest.json"
	// maxImages limits the entries of one archive's list, or of one index.
	maxImages = 1000
)

// readLayout finds out which tool wrote the files. Docker 25 and later write
// both lists; the OCI one comes first, since it keeps the images' digests.
func (r *Reader) readLayout(ctx context.Context, from files, fallbackName string) ([]store.Image, error) {
	var index ocispec.Index
	data, err := r.readList(from, ocispec.ImageIndexFile)
	if err == nil {
		err = decode(data, &index, ocispec.ImageIndexFile)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(index.Manifests) > 0 {
		return r.readOCI(ctx, from, index.Manifests, fallbackName)
	}
	data, err = r.readList(from, dockerManifestFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("no index.json or manifest.json lists an image: the archive is cut off, or is not from `docker save` or the like (`docker export` writes no image)")
	case err != nil:
		return nil, err
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return r.readSkopeoDir(ctx, from, data, fallbackName)
	}
	return r.readDocker(ctx, from, data, fallbackName)
}

func (r *Reader) readList(from files, name string) ([]byte, error) {
	list, err := from(name)
	if err != nil {
		return nil, err
	}
	data, err := r.Staging.Read(list.Digest)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

func decode[T any](data []byte, into *T, what string) error {
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", what, err)
	}
	return nil
}

func (r *Reader) readOCI(ctx context.Context, from files, entries []ocispec.Descriptor, fallbackName string) ([]store.Image, error) {
	if len(entries) > maxImages {
		return nil, errTooManyImages()
	}
	// Entries of one name are that image's platforms.
	var names []string
	byName := map[string][]ocispec.Descriptor{}
	for _, entry := range entries {
		if entry.Annotations[images.AnnotationManifestSubject] != "" {
			continue // A signature or attestation.
		}
		name := nameOfEntry(entry, fallbackName)
		if byName[name] == nil {
			names = append(names, name)
		}
		byName[name] = append(byName[name], entry)
	}
	picker := r.pickerOf(from, func(piece ocispec.Descriptor) string {
		return path.Join(ocispec.ImageBlobsDir, piece.Digest.Algorithm().String(), piece.Digest.Encoded())
	})
	var staged []store.Image
	for _, name := range names {
		picked, err := picker.pick(ctx, byName[name])
		if errors.Is(err, errNoImage) {
			continue
		} else if err != nil {
			return nil, about(name, err)
		}
		picked.Name = name
		staged = append(staged, picked)
	}
	if len(staged) == 0 {
		return nil, errNoImage
	}
	return staged, nil
}

// nameOfEntry allows for OCI's own annotation being a whole name or only a tag.
func nameOfEntry(entry ocispec.Descriptor, fallbackName string) string {
	if name := entry.Annotations[images.AnnotationImageName]; name != "" {
		return name
	}
	name := entry.Annotations[ocispec.AnnotationRefName]
	if strings.ContainsAny(name, ":/") {
		return name
	}
	if fallbackName == "" {
		return ""
	}
	return fallbackName + ":" + cmp.Or(name, "latest")
}

// readSkopeoDir reads skopeo's dir: format, where manifest.json is the image's own manifest.
func (r *Reader) readSkopeoDir(ctx context.Context, from files, manifest []byte, name string) ([]store.Image, error) {
	root, err := image.Describe(manifest)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", dockerManifestFile, err)
	}
	staged, err := r.pickerOf(from, func(piece ocispec.Descriptor) string {
		switch {
		case piece.Digest == root.Digest:
			return dockerManifestFile
		case isManifestOrIndex(piece):
			return piece.Digest.Encoded() + "." + dockerManifestFile
		}
		return piece.Digest.Encoded()
	}).pick(ctx, []ocispec.Descriptor{root})
	staged.Name = name
	return []store.Image{staged}, err
}

// pickerOf picks from files that are named after their digests.
func (r *Reader) pickerOf(from files, pathOf func(ocispec.Descriptor) string) picker {
	return picker{Reader: r, parallel: 1, stage: func(piece ocispec.Descriptor) error {
		staged, err := need(from, pathOf(piece))
		if err == nil && staged.Digest != piece.Digest {
			return fmt.Errorf("%q is damaged: its digest is %s", pathOf(piece), staged.Digest)
		}
		return err
	}}
}

var errMissing = errors.New("is missing, so the archive is cut off or incomplete")

func need(from files, name string) (ocispec.Descriptor, error) {
	staged, err := from(name)
	if errors.Is(err, fs.ErrNotExist) {
		return staged, fmt.Errorf("%q %w", name, errMissing)
	}
	return staged, err
}

func about(name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("image %q: %w", name, err)
}

func errTooManyImages() error { return fmt.Errorf("over the limit of %d images", maxImages) }
