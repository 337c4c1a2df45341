package source

import (
	"context"
	"errors"
	"io"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
)

// parallelDownloads is as many layers as Docker and containerd fetch at once.
const parallelDownloads = 3

func (r *Reader) readRegistry(ctx context.Context, name reference.Named) ([]store.Image, error) {
	content, err := r.download(ctx, cache.Request{Kind: cache.Manifest, Name: name})
	if err != nil {
		return nil, err
	}
	r.Found(Registry)
	data, err := r.Staging.Read(content.Digest)
	if err != nil {
		return nil, err
	}
	root, err := image.Describe(data)
	if err != nil {
		return nil, err
	}
	root.Digest = content.Digest
	picker := picker{Reader: r, parallel: parallelDownloads, stage: func(piece ocispec.Descriptor) error {
		if r.Staging.Has(piece.Digest) {
			return nil
		}
		request := cache.Request{Kind: cache.Blob}
		if isManifestOrIndex(piece) {
			request.Kind = cache.Manifest
		}
		var err error
		if request.Name, err = reference.WithDigest(reference.TrimNamed(name), piece.Digest); err == nil {
			_, err = r.download(ctx, request)
		}
		return err
	}}
	staged, err := picker.pick(ctx, []ocispec.Descriptor{root})
	staged.Name = name.String()
	return []store.Image{staged}, err
}

var errDamaged = errors.New("the cache's copy was damaged")

func (r *Reader) download(ctx context.Context, request cache.Request) (*cache.Content, error) {
	content, err := r.stageCached(ctx, request)
	if errors.Is(err, errDamaged) {
		return r.stageCached(ctx, request)
	}
	return content, err
}

// stageCached takes damaged content out of the cache, and fails with errDamaged.
func (r *Reader) stageCached(ctx context.Context, request cache.Request) (*cache.Content, error) {
	content, err := r.Cache.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	verifier := content.Digest.Verifier()
	if _, err := io.Copy(verifier, meter{ctx, content, r.Progress}); err != nil {
		return nil, err
	}
	if !verifier.Verified() {
		return nil, errors.Join(errDamaged, disk.RemoveFile(content.Path))
	}
	return content, r.Staging.Link(content.Path, content.Digest)
}
