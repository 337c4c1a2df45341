package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/linux/disk"
)

// Files are all those of an AuthorityDir, by name. Whoever has them can be a control plane.
type Files map[string][]byte

// Files reads them.
func (d AuthorityDir) Files() (Files, error) {
	names, err := fs.Glob(os.DirFS(string(d)), "[^.]*")
	files := Files{}
	for _, name := range names {
		content, readErr := os.ReadFile(d.file(name))
		files[name], err = content, errors.Join(err, readErr)
	}
	return files, err
}

// Lacks returns those that the folder does not have.
func (d AuthorityDir) Lacks(files Files) Files {
	lacking := maps.Clone(files)
	maps.DeleteFunc(lacking, func(name string, _ []byte) bool {
		_, err := os.Lstat(d.file(name))
		return err == nil
	})
	return lacking
}

// Add writes files for root alone.
func (d AuthorityDir) Add(files Files) error {
	if err := disk.MakeFolder(string(d), 0o700); err != nil {
		return err
	}
	for name, content := range files {
		if name != filepath.Base(name) || !filepath.IsLocal(name) {
			return fmt.Errorf("%q is not the name of a key", name)
		} else if err := disk.WriteFile(d.file(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
