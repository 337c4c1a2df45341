package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
)

const (
	// partialSuffix marks a file that is being downloaded, by whoever holds its lock.
	partialSuffix = ".partial"
	pollInterval  = 10 * time.Millisecond
	// maxRejoins bounds how often a reader moves on from a download that died.
	maxRejoins = 5
)

// follower reads a file while this or another process downloads it. Waiting
// for the end instead would trip containerd's time-outs on any large layer.
type follower struct {
	ctx      context.Context
	download download
	file     *os.File
	offset   int64
	// result is set if this follower started the download.
	result  <-chan error
	rejoins int
}

func follow(ctx context.Context, d download) (*Content, error) {
	f := &follower{ctx: ctx, download: d}
	if err := f.join(); err != nil {
		return nil, err
	}
	if d.size >= 0 {
		return &Content{ReadSeekCloser: f, Digest: d.id, Path: d.dir.Path(d.id)}, nil
	}
	defer f.Close()
	if _, err := io.Copy(io.Discard, f); err != nil {
		return nil, err
	}
	return openCached(d.dir, d.id)
}

// join opens the finished file or a running download, or else starts one.
func (f *follower) join() (err error) {
	d := f.download
	if err := disk.MakeFolder(string(d.dir), 0o700); err != nil {
		return err
	}
	for f.ctx.Err() == nil {
		if f.file, err = d.dir.Open(d.id); err == nil {
			return nil
		}
		if f.file, err = os.OpenFile(d.partialPath(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
		if err := unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
			return nil
		} else if err != nil {
			return errors.Join(err, f.file.Close())
		}
		if disk.IsAt(f.file, d.partialPath()) {
			if info, err := f.file.Stat(); err == nil && info.Size() == 0 && !d.dir.Has(d.id) {
				return f.lead()
			}
			// A killed process left it, or another finished a moment ago.
			if err := os.Remove(d.partialPath()); err != nil {
				return errors.Join(err, f.file.Close())
			}
		}
		f.file.Close()
	}
	return context.Cause(f.ctx)
}

// lead hands the locked file to a new download, and reads through another handle.
func (f *follower) lead() error {
	locked := f.file
	reader, err := os.Open(f.download.partialPath())
	if err != nil {
		return errors.Join(err, locked.Close())
	}
	if f.result, err = f.download.start(f.ctx, locked); err != nil {
		return errors.Join(err, reader.Close())
	}
	f.file = reader
	return nil
}

func (f *follower) Read(p []byte) (int, error) {
	for ended := false; ; {
		n, err := f.file.ReadAt(p, f.offset)
		f.offset += int64(n)
		if n > 0 || len(p) == 0 {
			return n, nil
		} else if !errors.Is(err, io.EOF) {
			return 0, err
		}
		if ended {
			if disk.IsAt(f.file, f.download.dir.Path(f.download.id)) {
				return 0, io.EOF
			}
			if err := f.rejoin(); err != nil {
				return 0, err
			}
		}
		// Once it has ended, one more read gets what was written meanwhile.
		if ended = f.downloadEnded(); !ended {
			select {
			case <-f.ctx.Done():
				return 0, context.Cause(f.ctx)
			case <-time.After(pollInterval):
			}
		}
	}
}

func (f *follower) downloadEnded() bool {
	if unix.Flock(int(f.file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil {
		return false
	}
	_ = unix.Flock(int(f.file.Fd()), unix.LOCK_UN)
	return true
}

// rejoin reports the failure of the follower's own download, and takes over from another's.
func (f *follower) rejoin() error {
	select {
	case err := <-f.result:
		if err != nil {
			return err
		}
	default:
	}
	if f.rejoins++; f.rejoins > maxRejoins {
		return fmt.Errorf("the download of %s keeps failing", f.download.id)
	}
	f.file.Close()
	return f.join()
}

func (f *follower) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += f.download.size
	}
	f.offset = offset
	return offset, nil
}

func (f *follower) Close() error { return f.file.Close() }
