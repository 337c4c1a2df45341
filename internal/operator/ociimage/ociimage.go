// Package ociimage packs raftup's executable as a container image, for clusters
// whose nodes do not have it.
package ociimage

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/distribution/reference"
	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/state/nodefs"
)

// DefaultName is the image that the chart uses unless told otherwise.
const DefaultName = "localhost/raftup-operator:latest"

// trustStores are where distributions keep their CAs. The image holds them under
// the first name, for the monitor's HTTPS exporters.
var trustStores = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// Write writes an OCI archive with the executable at the path that raftup's
// own nodes have it at. The same input gives the same bytes.
func Write(ctx context.Context, out io.Writer, executable string, name reference.NamedTagged) error {
	// A tar header needs the layer's size and digest before its content.
	spool, err := os.CreateTemp("", "raftup-layer-")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	layer, diffID, err := writeLayer(ctx, spool, executable)
	if err != nil {
		return err
	}
	config, err := json.Marshal(ocispec.Image{
		Platform: ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH},
		Config: ocispec.ImageConfig{
			User:       "65532:65532",
			Env:        []string{"PATH=" + nodefs.BinDir},
			Entrypoint: []string{nodefs.Executable},
			Cmd:        []string{"operator", "run"},
		},
		RootFS: ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{diffID}},
	})
	if err != nil {
		return err
	}
	return writeArchive(out, name, config, layer, io.NewSectionReader(spool, 0, layer.Size))
}

func writeLayer(ctx context.Context, spool *os.File, executable string) (layer ocispec.Descriptor, diffID digest.Digest, err error) {
	compressed, plain := digest.Canonical.Digester(), digest.Canonical.Digester()
	zip, err := gzip.NewWriterLevel(io.MultiWriter(spool, compressed.Hash()), gzip.BestSpeed)
	if err != nil {
		return layer, "", err
	}
	files := tar.NewWriter(io.MultiWriter(zip, plain.Hash()))
	if err := copyIn(ctx, files, executable, nodefs.Executable, 0o755); err != nil {
		return layer, "", err
	}
	for _, store := range trustStores {
		if err := copyIn(ctx, files, store, trustStores[0], 0o644); err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return layer, "", err
		}
	}
	if err := errors.Join(files.Close(), zip.Close()); err != nil {
		return layer, "", err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	return ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayerGzip, Digest: compressed.Digest(), Size: size}, plain.Digest(), err
}

func copyIn(ctx context.Context, files *tar.Writer, source, target string, mode int64) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	target = strings.TrimPrefix(target, "/")
	for end, char := range target {
		if char != '/' {
			continue
		}
		if err := files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: target[:end+1], Mode: 0o755}); err != nil {
			return err
		}
	}
	err = add(files, target, mode, info.Size(), file)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func add(files *tar.Writer, name string, mode, size int64, content io.Reader) error {
	if err := files.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(files, content)
	return err
}
