// Package download fetches programs over HTTP. A program gets its name, and the right to run, only once it matches its checksum.
package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/linux/disk"
)

const (
	// SumSuffix, after a program's URL, leads to its SHA-256.
	SumSuffix = ".sha256"
	// MaxSize is several times that of any program.
	MaxSize = 1 << 30
	// silence is how long a server may send nothing.
	silence = time.Minute
	// tries counts only the attempts in a row that get no further.
	tries = 3
)

// Source is a server of programs.
type Source struct {
	Client *http.Client
	// Progress, if set, is told how many of a program's bytes are there. The total is 0 if it is unknown.
	Progress func(name string, done, total int64)
}

// ErrNotFound says that the server has nothing at a URL.
var ErrNotFound = errors.New("it is not there")

// get ends the request once the server has been silent for too long. Each call of alive puts that off.
func (s Source) get(ctx context.Context, url string, from int64, read func(response *http.Response, alive func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silence, func() { cancel(fmt.Errorf("nothing has come for %s", silence)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		err = read(response, func() { watchdog.Reset(silence) })
	case http.StatusRequestedRangeNotSatisfiable: // All of it has come before.
	case http.StatusNotFound:
		err = ErrNotFound
	default:
		err = errors.New(response.Status)
	}
	if err != nil {
		return fmt.Errorf("get %s: %w", request.URL.Redacted(), cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

// Word returns the first word of a small text file.
func (s Source) Word(ctx context.Context, url string) (word string, err error) {
	err = s.get(ctx, url, 0, func(response *http.Response, _ func()) error {
		text, err := io.ReadAll(io.LimitReader(response.Body, 1024))
		word = append(strings.Fields(string(text)), "")[0]
		return err
	})
	return word, err
}

// Program fetches one to path, unless that exists. It goes on from where an earlier call was cut off. The caller excludes other callers.
func (s Source) Program(ctx context.Context, url, path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	want, err := s.Word(ctx, url+SumSuffix)
	if err != nil {
		return err
	}
	partial, err := os.OpenFile(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer partial.Close()
	// What an earlier call left may be damaged, so a mismatch gets a second try from the start.
	for range 2 {
		if err := s.complete(ctx, url, partial, filepath.Base(path)); err != nil {
			return err
		}
		if got, err := Sum(partial.Name()); err != nil {
			return err
		} else if strings.EqualFold(got, want) {
			return Publish(partial, path)
		}
		if err := partial.Truncate(0); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s does not match its checksum, so it was discarded: check the server", filepath.Base(path))
}

func (s Source) complete(ctx context.Context, url string, partial *os.File, name string) (err error) {
	var furthest int64
	for left := tries; left > 0 && ctx.Err() == nil; left-- {
		have, seekErr := partial.Seek(0, io.SeekEnd)
		if seekErr != nil {
			return seekErr
		} else if have > furthest {
			furthest, left = have, tries
		}
		if err = s.get(ctx, url, have, func(response *http.Response, alive func()) error {
			if response.StatusCode == http.StatusOK {
				have = 0 // This server cannot resume.
			}
			return s.receive(ctx, response, partial, name, have, alive)
		}); err == nil || errors.Is(err, ErrNotFound) {
			break
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s Source) receive(ctx context.Context, response *http.Response, partial *os.File, name string, have int64, alive func()) error {
	if err := partial.Truncate(have); err != nil {
		return err
	}
	for out, total := io.NewOffsetWriter(partial, have), have+response.ContentLength; have < MaxSize; {
		copied, err := io.CopyN(out, response.Body, 256<<10)
		have += copied
		alive()
		patience.Advanced(ctx)
		if s.Progress != nil {
			s.Progress(name, have, max(total, 0))
		}
		if err == io.EOF { //nolint:errorlint // Only a bare one is the end.
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
}

// Publish closes a finished program, and gives it its name.
func Publish(partial *os.File, path string) error {
	if err := errors.Join(partial.Chmod(0o755), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return disk.Rename(partial.Name(), path)
}

// Sum returns a file's SHA-256, as sha256sum prints it.
func Sum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Place stores a program that comes from elsewhere. The caller excludes other callers.
func Place(program io.Reader, path string) error {
	partial, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer partial.Close()
	if _, err := io.Copy(partial, program); err != nil {
		return err
	}
	return Publish(partial, path)
}
