package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image/blob"
)

func (h holder) fetch(ctx context.Context, name string, part ocispec.Descriptor) (io.ReadCloser, error) {
	fetcher, err := h.resolver.Fetcher(ctx, name)
	if err != nil {
		return nil, err
	}
	return fetcher.Fetch(ctx, part)
}

func (h holder) fetchMetadata(ctx context.Context, name string, part ocispec.Descriptor) ([]byte, error) {
	fetched, err := h.fetch(ctx, name, part)
	if err != nil {
		return nil, err
	}
	defer fetched.Close()
	data, err := blob.ReadMetadata(fetched)
	if err == nil && (part.Digest.Validate() != nil || part.Digest.Algorithm().FromBytes(data) != part.Digest) {
		err = fmt.Errorf("the registry's %s is damaged", part.Digest)
	}
	return data, err
}

// remoteImage lets containerd's code read an image in the registry as it reads a stored one.
type remoteImage struct {
	holder
	name string
}

func (r remoteImage) ReaderAt(ctx context.Context, part ocispec.Descriptor) (content.ReaderAt, error) {
	if images.IsLayerType(part.MediaType) {
		stream, err := r.fetch(ctx, r.name, part)
		return streamed{stream, part.Size}, err
	}
	data, err := r.fetchMetadata(ctx, r.name, part)
	return inMemory{bytes.NewReader(data)}, err
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// streamed can only be read from its start, through content.NewReader.
type streamed struct {
	stream io.ReadCloser
	size   int64
}

func (s streamed) Reader() io.Reader               { return s.stream }
func (s streamed) Size() int64                     { return s.size }
func (s streamed) Close() error                    { return s.stream.Close() }
func (streamed) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }
