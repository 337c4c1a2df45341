package ociimage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/distribution/reference"
	"github.com/google/renameio/v2"

	"raftup.dev/raftup/internal/image"
)

// Self is the running executable, even if its file has been replaced since.
const Self = "/proc/self/exe"

// ParseName reads the name to give an image, which cannot hold a digest.
func ParseName(name string) (reference.NamedTagged, error) {
	named, err := image.ParseName(name)
	if err != nil {
		return nil, err
	}
	tagged, ok := named.(reference.NamedTagged)
	if !ok {
		return nil, fmt.Errorf("%q has a digest: give a name such as %s", name, DefaultName)
	}
	return tagged, nil
}

// Save writes the archive to a file, which appears whole or not at all.
func Save(ctx context.Context, path, executable string, name reference.NamedTagged) error {
	// Renaming over a device or a link, such as /dev/stdout, would replace it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name a file, or - for standard output", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }()
	if err := Write(ctx, file, executable, name); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return file.CloseAtomicallyReplace()
}
