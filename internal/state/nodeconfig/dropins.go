package nodeconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/base/textfile"
)

const maxDropIns = 64

// ReadDropIns returns a folder's files that end in .toml, by name.
func ReadDropIns(dir string) (dropIns []DropIn, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		// An editor's lock and backup files begin with a dot.
		if !strings.HasSuffix(entry.Name(), ".toml") || strings.HasPrefix(entry.Name(), ".") {
			continue
		} else if len(dropIns) == maxDropIns {
			return nil, fmt.Errorf("%s holds more than %d files: join some", dir, maxDropIns)
		}
		text, err := textfile.Read(filepath.Join(dir, entry.Name()), textfile.MiB)
		if err != nil {
			return nil, err
		}
		dropIns = append(dropIns, DropIn{entry.Name(), string(text)})
	}
	return dropIns, nil
}
