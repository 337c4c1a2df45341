package source

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/store"
)

// Limits of one archive or folder.
const (
	maxArchiveSize = 256 << 30
	maxEntries     = 50_000
	maxLinkDepth   = 8
)

// files stages a file of an archive or folder. A missing one is fs.ErrNotExist.
type files func(name string) (ocispec.Descriptor, error)

// readStream makes one pass, so that a pipe is as good as a file.
func (r *Reader) readStream(ctx context.Context, stream io.Reader, fallbackName string) ([]store.Image, error) {
	// Through a pipe, since an interrupt cannot end a read of standard input.
	piped, pipe := io.Pipe()
	defer piped.Close()
	defer context.AfterFunc(ctx, func() { pipe.CloseWithError(context.Cause(ctx)) })()
	go func() {
		_, err := io.CopyBuffer(pipe, meter{ctx, stream, r.Progress}, make([]byte, bufferSize))
		pipe.CloseWithError(err)
	}()

	unpacked, _, err := decompress(ctx, piped)
	if err != nil {
		return nil, damaged(err)
	}
	defer unpacked.Close()
	archive, err := stageTar(bufio.NewReaderSize(unpacked, bufferSize), r.Staging, maxArchiveSize)
	if err != nil {
		return nil, err
	}
	return r.readLayout(ctx, archive.file, fallbackName)
}

// stagedTar knows where each file of an archive went. Names from the archive
// are only keys in these maps, never paths on disk.
type stagedTar struct {
	regular map[string]ocispec.Descriptor
	links   map[string]string
	// prefix is the folder that was archived, if the layout is not at the top.
	prefix string
}

func stageTar(stream io.Reader, staging blob.Dir, room int64) (*stagedTar, error) {
	staged := &stagedTar{regular: map[string]ocispec.Descriptor{}, links: map[string]string{}}
	archive := tar.NewReader(stream)
	for count := 0; ; count++ {
		header, err := archive.Next()
		switch {
		case count == 0 && errors.Is(err, io.EOF):
			return nil, errors.New("the archive is empty")
		case count == 0 && errors.Is(err, tar.ErrHeader):
			return nil, errors.New("this is not a tar archive: make one with `docker save` or `podman save`")
		case count == 0 && errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errors.New("this is not a tar archive, or it is cut off at its start")
		case errors.Is(err, io.EOF):
			// The checksum of a compressed archive comes after the tar's end.
			if _, err := io.Copy(io.Discard, io.LimitReader(stream, room)); err != nil {
				return nil, damaged(err)
			}
			return staged, nil
		case err != nil:
			return nil, damaged(err)
		case count >= maxEntries:
			return nil, fmt.Errorf("the archive is over the limit of %d files", maxEntries)
		case header.Size > room:
			return nil, fmt.Errorf("the archive is over the limit of %d GiB", maxArchiveSize>>30)
		}
		room -= header.Size
		if err := staged.add(header, archive, staging); err != nil {
			return nil, damaged(err)
		}
	}
}

func (t *stagedTar) add(header *tar.Header, content io.Reader, staging blob.Dir) (err error) {
	name := path.Join("/", header.Name)
	switch header.Typeflag {
	case tar.TypeSymlink:
		t.links[name] = path.Join(path.Dir(name), header.Linkname)
	case tar.TypeLink:
		t.links[name] = path.Join("/", header.Linkname)
	case tar.TypeReg, tar.TypeGNUSparse:
		t.regular[name], err = staging.Put(content)
		dir, base := path.Split(name)
		if (base == ocispec.ImageIndexFile || base == dockerManifestFile) && strings.Count(dir, "/") <= 2 && (t.prefix == "" || dir == "/") {
			t.prefix = dir
		}
	}
	return err
}

func (t *stagedTar) file(name string) (ocispec.Descriptor, error) {
	name = path.Join("/", t.prefix, name)
	for range maxLinkDepth {
		if staged, found := t.regular[name]; found {
			return staged, nil
		}
		name = t.links[name]
	}
	return ocispec.Descriptor{}, fs.ErrNotExist
}

// damaged blames the archive, unless the error is this machine's.
func damaged(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); system || errors.Is(err, errNotInstalled) {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the archive is cut off: save or copy it again")
	}
	return fmt.Errorf("the archive is damaged (%w): save or copy it again", err)
}

// readFolder copies only the files that the chosen images need, and follows no link out of the folder.
func (r *Reader) readFolder(ctx context.Context, dir string) ([]store.Image, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	staged := map[string]ocispec.Descriptor{}
	return r.readLayout(ctx, func(name string) (ocispec.Descriptor, error) {
		if done, found := staged[name]; found {
			return done, nil
		}
		// Without O_NONBLOCK, opening a named pipe would wait for ever.
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if pathErr, failed := errors.AsType[*fs.PathError](err); failed {
			return ocispec.Descriptor{}, fmt.Errorf("%q: %w", name, pathErr.Err)
		}
		defer file.Close()
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxArchiveSize {
			return ocispec.Descriptor{}, fmt.Errorf("%q is not a regular file of at most %d GiB", name, maxArchiveSize>>30)
		}
		staged[name], err = r.Staging.Put(meter{ctx, file, r.Progress})
		return staged[name], err
	}, nameOfPath(dir))
}
