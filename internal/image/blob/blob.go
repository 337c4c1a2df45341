// Package blob keeps files under the digest of their content.
package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/disk"
)

// Dir is a folder of blobs. A blob appears in it whole or not at all.
type Dir string

// Path is where a blob is kept. The digest must be valid.
func (d Dir) Path(id digest.Digest) string { return filepath.Join(string(d), id.Encoded()) }

// Open opens a blob. The digest may come from anywhere.
func (d Dir) Open(id digest.Digest) (*os.File, error) {
	if err := id.Validate(); err != nil {
		return nil, fmt.Errorf("digest %q: %w", id, err)
	}
	return os.Open(d.Path(id))
}

// Has reports whether the folder holds a blob.
func (d Dir) Has(id digest.Digest) bool {
	if id.Validate() != nil {
		return false
	}
	_, err := os.Stat(d.Path(id))
	return err == nil
}

// Read returns a manifest, index or configuration.
func (d Dir) Read(id digest.Digest) ([]byte, error) {
	file, err := d.Open(id)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadMetadata(file)
}

// ReadMetadata reads up to image.MaxMetadataSize, and refuses more.
func ReadMetadata(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, image.MaxMetadataSize+1))
	if len(data) > image.MaxMetadataSize {
		return nil, fmt.Errorf("a manifest or configuration is over the limit of %d MiB", image.MaxMetadataSize>>20)
	}
	return data, err
}

// Put stores a stream in a folder that exists. It is not yet safe from a power cut: Link makes it so.
func (d Dir) Put(r io.Reader) (ocispec.Descriptor, error) {
	file, err := os.CreateTemp(string(d), ".new-")
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	digester := digest.SHA256.Digester()
	size, err := io.Copy(io.MultiWriter(file, digester.Hash()), r)
	if err := errors.Join(err, disk.BeginSync(int(file.Fd())), file.Close()); err != nil {
		return ocispec.Descriptor{}, err
	}
	return ocispec.Descriptor{Digest: digester.Digest(), Size: size}, os.Rename(file.Name(), d.Path(digester.Digest()))
}

// PutBytes is Put for what is in memory.
func (d Dir) PutBytes(data []byte) (ocispec.Descriptor, error) { return d.Put(bytes.NewReader(data)) }

// Intact reports whether the folder holds a blob, with the content that its digest names.
func (d Dir) Intact(id digest.Digest) bool {
	file, err := d.Open(id)
	if err != nil {
		return false
	}
	defer file.Close()
	found, err := id.Algorithm().FromReader(file)
	return err == nil && found == id
}

// Link durably adds a file that is known to have the digest to a folder that exists, sharing its disk space where it can. It replaces a damaged blob.
func (d Dir) Link(path string, id digest.Digest) error {
	if d.Intact(id) {
		return nil
	}
	if err := errors.Join(disk.RemoveFile(d.Path(id)), disk.Sync(path)); err != nil {
		return err
	}
	err := os.Link(path, d.Path(id))
	if errors.Is(err, syscall.EXDEV) {
		err = d.copy(path, id)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.Sync(string(d))
}

func (d Dir) copy(path string, id digest.Digest) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.CreateTemp(string(d), ".new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(to.Name()) }()
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Sync(), to.Close()); err != nil {
		return err
	}
	return os.Rename(to.Name(), d.Path(id))
}
