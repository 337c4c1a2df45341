package registry

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
)

// builtIns makes each built-in image when it is first asked for.
type builtIns struct {
	releaseDir string
	blobs      blob.Dir

	mutex sync.Mutex
	made  map[string]image.Pin
}

func (b *builtIns) pin(name string) (image.Pin, error) {
	program, known := map[string]string{image.Pause: "pause", image.Hello: "hello"}[name]
	if !known {
		return image.Pin{}, errUnknown
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if pin, made := b.made[name]; made {
		return pin, nil
	}
	pin, err := b.build(name, program)
	if err != nil {
		return image.Pin{}, fmt.Errorf("make %s: %w", name, err)
	}
	b.made[name] = pin
	return pin, nil
}

// build uses no clock, so one program always gives one digest.
func (b *builtIns) build(name, program string) (image.Pin, error) {
	archive, err := layerOf(filepath.Join(b.releaseDir, program))
	if err != nil {
		return image.Pin{}, err
	}
	layer, err := b.blobs.PutBytes(archive)
	if err != nil {
		return image.Pin{}, err
	}
	layer.MediaType = ocispec.MediaTypeImageLayer
	encoded, err := json.Marshal(ocispec.Image{
		Platform: ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH},
		Config:   ocispec.ImageConfig{User: "65535:65535", Entrypoint: []string{"/" + program}, WorkingDir: "/"},
		RootFS:   ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{layer.Digest}},
	})
	if err != nil {
		return image.Pin{}, err
	}
	config, err := b.blobs.PutBytes(encoded)
	if err != nil {
		return image.Pin{}, err
	}
	if encoded, err = image.NewManifest(config, []ocispec.Descriptor{layer}); err != nil {
		return image.Pin{}, err
	}
	manifest, err := b.blobs.PutBytes(encoded)
	return image.Pin{Name: name, Digest: manifest.Digest, ID: config.Digest}, err
}

func layerOf(program string) ([]byte, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := archive.WriteHeader(&tar.Header{Name: filepath.Base(program), Mode: 0o755, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	if _, err := archive.Write(content); err != nil {
		return nil, err
	}
	err = archive.Close()
	return layer.Bytes(), err
}
