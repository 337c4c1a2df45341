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
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/release"
)

// builtIns makes each built-in image when it is first asked for.
type builtIns struct {
	releaseDir string
	clusterDir string
	blobs      blob.Dir

	mutex sync.Mutex
	made  map[source]image.Pin
}

// source is a program's file as it was when an image was made of it.
type source struct {
	path     string
	modified time.Time
}

// Programs lists the programs of the built-in images.
func Programs() []string { return []string{"pause", "hello"} }

// ProgramsDir holds the Programs of a node that does not run the cluster's own
// release, such as one of another architecture. The argument is Config.ClusterDir.
func ProgramsDir(clusterDir, node string) string { return filepath.Join(clusterDir, "programs", node) }

// KeepPrograms replaces those of a node, which has sent them packed with zstd. With none, it gets the release's.
func KeepPrograms(clusterDir, node string, packed map[string][]byte) error {
	dir := ProgramsDir(clusterDir, node)
	if len(packed) == 0 {
		return disk.RemoveTree(dir)
	}
	const largestProgram = 64 << 20
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestProgram))
	if err != nil {
		return err
	}
	defer unpacker.Close()
	for _, name := range Programs() {
		program, err := unpacker.DecodeAll(packed[name], nil)
		if err == nil {
			err = disk.WriteFile(filepath.Join(dir, name), program, 0o600)
		}
		if err != nil {
			return fmt.Errorf("keep its program %s: %w", name, err)
		}
	}
	return nil
}

func (b *builtIns) find(program, node string) source {
	own := filepath.Join(ProgramsDir(b.clusterDir, node), program)
	if info, err := os.Stat(own); err == nil {
		return source{own, info.ModTime()}
	}
	return source{path: filepath.Join(b.releaseDir, program)}
}

func architectureOf(program source) string {
	if architecture, err := release.ArchitectureOf(program.path); err == nil {
		return architecture.Go
	}
	return runtime.GOARCH
}

func (b *builtIns) pin(name, node string) (image.Pin, error) {
	program, known := map[string]string{image.Pause: "pause", image.Hello: "hello"}[name]
	if !known {
		return image.Pin{}, errUnknown
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	from := b.find(program, node)
	if pin, made := b.made[from]; made {
		return pin, nil
	}
	pin, err := b.build(name, from)
	if err != nil {
		return image.Pin{}, fmt.Errorf("make %s: %w", name, err)
	}
	b.made[from] = pin
	return pin, nil
}

// build uses no clock, so one program always gives one digest.
func (b *builtIns) build(name string, program source) (image.Pin, error) {
	archive, err := layerOf(program.path)
	if err != nil {
		return image.Pin{}, err
	}
	layer, err := b.blobs.PutBytes(archive)
	if err != nil {
		return image.Pin{}, err
	}
	layer.MediaType = ocispec.MediaTypeImageLayer
	encoded, err := json.Marshal(ocispec.Image{
		Platform: ocispec.Platform{OS: "linux", Architecture: architectureOf(program)},
		Config:   ocispec.ImageConfig{User: "65535:65535", Entrypoint: []string{"/" + filepath.Base(program.path)}, WorkingDir: "/"},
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
