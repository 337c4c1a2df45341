package ociimage

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(ctx context.Context, t *testing.T, archive string) error {
	t.Helper()
	executable := filepath.Join(t.TempDir(), "raftup")
	check(t, os.WriteFile(executable, []byte("the program"), 0o600))
	name, err := ParseName(DefaultName)
	check(t, err)
	return Save(ctx, archive, executable, name)
}

func TestArchiveIsValidInBothFormats(t *testing.T) {
	dir := t.TempDir()
	archive := filepath.Join(dir, "image.tar")
	check(t, save(t.Context(), t, archive))

	check(t, exec.Command("tar", "-xf", archive, "-C", dir).Run())
	index, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	check(t, validate.Index(index))

	image, err := tarball.ImageFromPath(archive, nil)
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	files := tar.NewReader(mutate.Extract(image))
	for {
		header, err := files.Next()
		check(t, err)
		if "/"+header.Name == config.Config.Entrypoint[0] {
			content, err := io.ReadAll(files)
			check(t, err)
			if string(content) != "the program" || header.Mode != 0o755 {
				t.Errorf("the entry point has mode %o and holds %q", header.Mode, content)
			}
			return
		}
	}
}

func TestArchiveIsReproducibleAndAtomic(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
	check(t, save(t.Context(), t, first))
	check(t, save(t.Context(), t, second))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if save(cancelled, t, second) == nil {
		t.Error("an interrupted write succeeded")
	}
	a, err := os.ReadFile(first)
	check(t, err)
	b, err := os.ReadFile(second)
	check(t, err)
	if entries, _ := os.ReadDir(dir); !bytes.Equal(a, b) || len(entries) != 2 {
		t.Errorf("equal: %v, files: %v", bytes.Equal(a, b), entries)
	}
	if err := save(t.Context(), t, dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("writing over a folder: %v", err)
	}
}
