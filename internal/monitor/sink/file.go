package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/monitor/row"
)

// FileOptions configure a File.
type FileOptions struct {
	Path string
	// CSV chooses CSV over JSON lines.
	CSV bool
	// MaxBytes is the size at which Path becomes Path.1, Path.1 becomes Path.2, and so on.
	MaxBytes int64
	// Keep is how many such older files stay.
	Keep int
}

// File appends rows to a rotated file. Each CSV file begins with a header,
// and a failed write leaves no partial row, which a log rotator would not give.
type File struct {
	options FileOptions
	header  []byte
}

// NewFile checks that the file can be written.
func NewFile(options FileOptions) (*File, error) {
	f := &File{options: options}
	if options.CSV {
		f.header = csvHeader()
	}
	if info, err := os.Stat(options.Path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: give file_path a file's name, or use the stdout sink", options.Path)
	}
	file, size, err := f.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size == 0 {
		return f, nil
	}
	beginning := f.header
	if !options.CSV {
		beginning = []byte(`{"`)
	}
	if !holdsAt(file, 0, beginning) {
		return nil, fmt.Errorf("%s holds something other than rows of this format and these columns: move it away, or choose another file_path", options.Path)
	}
	// A killed monitor may have left half a line.
	if !holdsAt(file, size-1, []byte("\n")) {
		_, err = file.WriteString("\n")
	}
	return f, err
}

func holdsAt(file *os.File, offset int64, wanted []byte) bool {
	found := make([]byte, len(wanted))
	_, err := file.ReadAt(found, offset)
	return err == nil && bytes.Equal(found, wanted)
}

// Write implements Sink. It opens the file each time, so others may move or delete it.
func (f *File) Write(_ context.Context, chunk row.Chunk) (err error) {
	data := chunk.Lines
	if f.options.CSV {
		if data, err = csvRecords(chunk); err != nil {
			return err
		}
	}
	if info, err := os.Stat(f.options.Path); err == nil && info.Size() > 0 && info.Size()+int64(len(data)) > f.options.MaxBytes {
		if err := f.rotate(); err != nil {
			return err
		}
	}
	file, size, err := f.open()
	if err != nil {
		return err
	}
	if size == 0 {
		data = append(bytes.Clone(f.header), data...)
	}
	if _, err = file.Write(data); err != nil {
		err = errors.Join(err, file.Truncate(size))
	}
	return errors.Join(err, file.Close())
}

// Close implements Sink.
func (*File) Close() error { return nil }

func (f *File) open() (*os.File, int64, error) {
	if err := os.MkdirAll(filepath.Dir(f.options.Path), 0o755); err != nil {
		return nil, 0, err
	}
	file, err := os.OpenFile(f.options.Path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (f *File) rotate() error {
	for age := f.options.Keep; age > 0; age-- {
		younger := f.options.Path
		if age > 1 {
			younger = fmt.Sprint(f.options.Path, ".", age-1)
		}
		if err := os.Rename(younger, fmt.Sprint(f.options.Path, ".", age)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
