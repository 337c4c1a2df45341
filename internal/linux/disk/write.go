// Package disk changes files so that a crash or a mount loses nothing.
package disk

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces a file atomically, making its folder if needed. The file and its name are on disk when it returns.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := MakeFolder(dir, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode)); err != nil {
		return err
	}
	return Sync(dir)
}

// Link makes or replaces a symbolic link atomically. One that is right is not written.
func Link(target, path string) error {
	if current, _ := os.Readlink(path); current == target {
		return nil
	}
	if err := renameio.Symlink(target, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// WriteJSON stores a value with WriteFile, readable by its owner only.
// The value must have a formatVersion field.
func WriteJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return WriteFile(path, append(data, '\n'), 0o600)
}

// ReadJSON loads what WriteJSON stored, and refuses a format newer than the given one.
func ReadJSON[T any](path string, newestFormat int) (*T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var header struct {
		FormatVersion int `json:"formatVersion"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if header.FormatVersion > newestFormat {
		return nil, &NewerFormatError{Path: path, Found: header.FormatVersion, Newest: newestFormat}
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// NewerFormatError reports a file that a later release wrote.
type NewerFormatError struct {
	Path          string
	Found, Newest int
}

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this raftup reads up to %d: use a newer raftup", e.Path, e.Found, e.Newest)
}
