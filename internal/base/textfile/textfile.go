// Package textfile reads text as people's editors and shells save it.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MiB is the unit of size limits.
const MiB = 1 << 20

// Read returns a file's text as Normalize does. It refuses more than limit
// bytes without reading on, so pipes and devices are safe. Errors name the file.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, readError(path, err)
	}
	defer file.Close()
	return ReadFrom(file, path, limit)
}

// ReadFrom is Read for a stream, which errors call by the given name.
func ReadFrom(r io.Reader, name string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, readError(name, err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check that it is the right file", name, sizeText(limit))
	}
	text, err := Normalize(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// Normalize turns UTF-8, or UTF-16 with its byte order mark, into UTF-8 with LF
// line ends. It refuses other encodings, which it could only guess.
func Normalize(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// Converting a file twice leaves a second mark.
	data = bytes.TrimLeft(data, "\uFEFF")
	// CR CR LF is what a second conversion to Windows line ends leaves.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
		data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return data, nil
}

func readError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

func sizeText(size int64) string {
	if size%MiB == 0 {
		return fmt.Sprintf("%d MiB", size/MiB)
	}
	return fmt.Sprintf("%d bytes", size)
}
