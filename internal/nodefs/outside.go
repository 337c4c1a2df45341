package nodefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"raftup.dev/raftup/internal/disk"
)

// RefuseLinks fails if a symbolic link is on the way to one of a node's paths.
// A pod can make one, and from outside the node it would lead into the host.
func (r Root) RefuseLinks(paths ...string) error {
	for _, inside := range paths {
		for ; inside != "/"; inside = path.Dir(inside) {
			if info, err := os.Lstat(r.Path(inside)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				return fmt.Errorf("%s: %w", r.Path(inside), ErrLink)
			}
		}
	}
	return nil
}

// ErrLink is what RefuseLinks fails with.
var ErrLink = errors.New("this is a symbolic link, which raftup does not follow from outside the node: remove it")

// ClearRecords forgets the programs of a node that does not run. Behind a link there are none of its own.
func (r Root) ClearRecords() error {
	if errors.Is(r.RefuseLinks(StateDir), ErrLink) {
		return nil
	}
	return disk.RemoveTree(r.Path(RecordsDir))
}
