package filetree

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/patience"
)

// chunk is how much is copied between looks at the context and at the free space.
const chunk = 16 << 20

func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

func createFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func findExtents(path string, size int64) ([]Extent, error) {
	if size == 0 {
		return nil, nil
	}
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var extents []Extent
	for end := int64(0); end < size; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || start >= size {
			break // Only a hole is left.
		} else if err != nil {
			return nil, err
		}
		if end, err = file.Seek(start, unix.SEEK_HOLE); err != nil {
			return nil, err
		}
		if end > start {
			extents = append(extents, Extent{Offset: start, Length: min(end, size) - start})
		}
	}
	return extents, nil
}

// eachChunk visits the extents in pieces.
func (e *Entry) eachChunk(ctx context.Context, visit func(offset, length int64) error) error {
	for _, extent := range e.Extents {
		for done := int64(0); done < extent.Length; done += chunk {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := visit(extent.Offset+done, min(chunk, extent.Length-done)); err != nil {
				return err
			}
		}
	}
	return nil
}

// readContent sends a file's extents to out, and returns their digest.
func (e *Entry) readContent(ctx context.Context, path string, out io.Writer) ([]byte, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	err = e.eachChunk(ctx, func(offset, length int64) error {
		_, err := io.CopyN(io.MultiWriter(hash, out), io.NewSectionReader(file, offset, length), length)
		return err
	})
	return hash.Sum(nil), err
}

// writer makes files on one filesystem, and never takes the last of its space.
type writer struct {
	space Space
	// noReflinks is set by the first attempt that shows so.
	noReflinks atomic.Bool
}

// write makes a sparse file. fill writes one piece, at the file's position.
func (w *writer) write(ctx context.Context, entry *Entry, path string, fill func(file *os.File, offset, length int64) error) error {
	file, err := createFile(path)
	if err != nil {
		return err
	}
	err = entry.eachChunk(ctx, func(offset, length int64) error {
		patience.Advanced(ctx)
		if err := w.space.Check(length); err != nil {
			return err
		}
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			return err
		}
		return fill(file, offset, length)
	})
	if err == nil {
		err = file.Truncate(entry.Size)
	}
	return errors.Join(err, file.Close())
}

// duplicate takes the cheapest safe way. A reflink is best, since it gives a
// file of its own. It reports a hard link, whose metadata is already right.
func (w *writer) duplicate(ctx context.Context, entry *Entry, from, to string, mayLink bool) (linked bool, err error) {
	if !w.noReflinks.Load() {
		if done, err := w.reflink(from, to); done || err != nil {
			return false, err
		}
	}
	if mayLink && !entry.mustHaveOneName() {
		// A file has a limited number of names, and all on one mount.
		if err := os.Link(from, to); !errors.Is(err, unix.EMLINK) && !errors.Is(err, unix.EXDEV) {
			return true, err
		}
	}
	source, err := openFile(from)
	if err != nil {
		return false, err
	}
	defer source.Close()
	return false, w.write(ctx, entry, to, func(file *os.File, offset, length int64) error {
		if _, err := source.Seek(offset, io.SeekStart); err != nil {
			return err
		}
		_, err := io.CopyN(file, source, length) // The kernel copies, with copy_file_range.
		return err
	})
}

// mustHaveOneName holds where programs distrust a file with several names: cron, for one, silently skips it.
func (e *Entry) mustHaveOneName() bool {
	return e.Shared && (strings.Contains(e.Path, "/etc/") || strings.Contains(e.Path, "/var/spool/"))
}

func (w *writer) reflink(from, to string) (done bool, err error) {
	source, err := openFile(from)
	if err != nil {
		return false, err
	}
	defer source.Close()
	file, err := createFile(to)
	if err != nil {
		return false, err
	}
	err = unix.IoctlFileClone(int(file.Fd()), int(source.Fd()))
	if err == nil {
		return true, file.Close()
	}
	// Other errors may be this file's alone, and a copy will show whether they matter.
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EXDEV) {
		w.noReflinks.Store(true)
	}
	return false, errors.Join(file.Close(), os.Remove(to))
}
