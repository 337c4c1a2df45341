package nodefs

import (
	"fmt"
	"io/fs"
	"os"
	"path"

	"raftup.dev/raftup/internal/linux/disk"
)

// RefuseLinks fails if a symbolic link is on the way to one of a node's paths.
// A pod can make one, and from outside the node it would lead into the host.
func (r Root) RefuseLinks(paths ...string) error {
	for _, inside := range paths {
		if link := r.linkOnTheWay(inside); link != "" {
			return fmt.Errorf("%s: this is a symbolic link, which raftup does not follow from outside the node: remove it", link)
		}
	}
	return nil
}

// linkOnTheWay returns the link's path on the host, or "".
func (r Root) linkOnTheWay(inside string) string {
	for ; inside != "/"; inside = path.Dir(inside) {
		if info, err := os.Lstat(r.Path(inside)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return r.Path(inside)
		}
	}
	return ""
}

// ClearRecords forgets the programs of a node that does not run. Behind a link there are none of its own.
func (r Root) ClearRecords() error {
	if r.linkOnTheWay(StateDir) != "" {
		return nil
	}
	return disk.RemoveTree(r.Path(RecordsDir))
}
