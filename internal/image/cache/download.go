package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/opencontainers/go-digest"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/linux/disk"
)

const (
	// maxBlobSize is far above the largest layers in use, which hold models of some tens of GiB.
	maxBlobSize = 128 << 30
	// stallTimeout ends a silent connection, for which every cluster would otherwise wait.
	stallTimeout = time.Minute
)

// download is one piece of content on its way from a registry into a folder.
type download struct {
	session *session
	kind    Kind
	id      digest.Digest
	// size is -1 if the registry did not say.
	size     int64
	dir      blob.Dir
	finished func()
}

func (d download) partialPath() string { return d.dir.Path(d.id) + partialSuffix }

func (d download) limit() int64 {
	if d.kind == Manifest {
		return image.MaxMetadataSize
	}
	return maxBlobSize
}

// start takes over a locked, empty file, and returns once the registry has
// agreed to send. The download outlives the request, since others may wait for it.
func (d download) start(ctx context.Context, file *os.File) (result <-chan error, err error) {
	body, err := d.request(ctx, 0)
	if err != nil {
		return nil, errors.Join(err, os.Remove(d.partialPath()), file.Close())
	}
	done := make(chan error, 1)
	go func() {
		err := d.receive(file, body)
		if err == nil {
			err = disk.Rename(d.partialPath(), d.dir.Path(d.id))
		}
		if err != nil {
			_ = os.Remove(d.partialPath())
		}
		// Before the lock is released, so that a reader who finds it free also finds the result.
		done <- err
		file.Close()
		d.finished()
	}()
	return done, nil
}

// receive resumes after a broken connection for as long as each one brings something.
func (d download) receive(file *os.File, body io.ReadCloser) error {
	verifier := d.id.Verifier()
	for offset := int64(0); ; {
		written, err := io.Copy(io.MultiWriter(file, verifier), io.LimitReader(body, d.limit()+1-offset))
		body.Close()
		offset += written
		switch {
		case offset > d.limit():
			return d.tooLarge()
		case err == nil && !verifier.Verified():
			return fmt.Errorf("%s sent content that does not match its digest %s", d.session.endpoint.host(), d.id)
		case err == nil:
			return file.Sync()
		case written == 0 || !errors.Is(err, ErrUnavailable):
			return fmt.Errorf("download %s: %w", d.id, err)
		}
		if body, err = d.request(context.Background(), offset); err != nil {
			return fmt.Errorf("resume %s: %w", d.id, err)
		}
	}
}

func (d download) tooLarge() error {
	return fmt.Errorf("%s is over the limit of %d MiB", d.id, d.limit()>>20)
}

// request heeds its caller's context only until the answer begins.
func (d download) request(caller context.Context, offset int64) (io.ReadCloser, error) {
	if d.size > d.limit() {
		return nil, d.tooLarge()
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer context.AfterFunc(caller, func() { cancel(context.Cause(caller)) })()
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the registry stopped sending")) })
	content, err := d.session.fetch(ctx, d.kind, d.id, offset)
	if err != nil {
		watchdog.Stop()
		cancel(nil)
		return nil, err
	}
	return &watchedBody{ReadCloser: content, watchdog: watchdog}, nil
}

// watchedBody puts off its watchdog with every read.
type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = classify(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.watchdog.Stop()
	return b.ReadCloser.Close()
}
