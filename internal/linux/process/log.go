package process

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// MaxLogSize is the size at which a log is rotated. One older file is kept.
const MaxLogSize = 10 << 20

func (r Record) openLog() (*os.File, error) {
	for _, dir := range []string{r.RunDir, filepath.Dir(r.LogFile)} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(r.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (r Record) olderLogFile() string { return r.LogFile + ".1" }

// RotateLog moves the content of a full log to the older file. It copies and
// truncates, because the program keeps the file open.
func (r Record) RotateLog() error {
	log, err := os.OpenFile(r.LogFile, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	if info, err := log.Stat(); err != nil || info.Size() < MaxLogSize {
		return err
	}
	older, err := os.OpenFile(r.olderLogFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer older.Close()
	// Truncate even if the copy fails: on a full disk, that is what frees space.
	_, copyErr := io.Copy(older, log)
	return errors.Join(copyErr, log.Truncate(0))
}

// Tail returns up to count of the last lines that were logged.
func (r Record) Tail(count int) []string {
	text := strings.TrimRight(readLog(r.olderLogFile())+readLog(r.LogFile), "\n")
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	return lines[max(0, len(lines)-count):]
}

// openToRead follows no link, since a node's log is also read from the host.
func openToRead(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
}

// readLog returns as much as can be read.
func readLog(path string) string {
	log, err := openToRead(path)
	if err != nil {
		return ""
	}
	defer log.Close()
	text, _ := io.ReadAll(log)
	return string(text)
}

// FollowLog writes what is logged from now on, until ctx ends.
func (r Record) FollowLog(ctx context.Context, out io.Writer) error {
	log, err := openToRead(r.LogFile)
	if err != nil {
		return err
	}
	defer log.Close()
	offset, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
		if info, err := log.Stat(); err == nil && info.Size() < offset {
			offset = 0 // It was rotated.
		}
		copied, err := io.Copy(out, io.NewSectionReader(log, offset, 1<<62))
		if err != nil {
			return err
		}
		offset += copied
	}
}
