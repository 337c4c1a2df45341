package nodefs

import (
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/linux/disk"
)

// ReleaseLink is what BinDir holds for a release. It is relative, so that it also leads there below a pod's mount of the node's root.
func ReleaseLink(id string) string { return filepath.Base(ReleasesDir) + "/" + id }

// LinkRelease makes BinDir lead to a release.
func (r Root) LinkRelease(id string) error { return disk.Link(ReleaseLink(id), r.Path(BinDir)) }

// LinkedRelease is empty unless BinDir is a link.
func (r Root) LinkedRelease() string {
	if target, err := os.Readlink(r.Path(BinDir)); err == nil {
		return filepath.Base(target)
	}
	return ""
}
