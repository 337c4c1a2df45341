package plugin

import (
	"strings"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
)

// Folders are where a node's plugins keep data.
type Folders struct {
	// Volumes is the node's volume folder.
	Volumes string
	// Plain gets the volumes of the mkdir plugin. It is Volumes, unless the user has given the node a host folder for them.
	Plain string
	// Shared is the folder that all sandboxes have. A machine has none.
	Shared string
	// KubeletDisk is a folder on the disk of which the kubelet needs KubeletPercent free, or else it evicts pods.
	KubeletDisk    string
	KubeletPercent int64
}

// LeftFree is how many bytes of a path's disk no volume may reserve.
func (f Folders) LeftFree(path string) int64 {
	var volumes, images unix.Statfs_t
	if unix.Statfs(path, &volumes) != nil || unix.Statfs(f.KubeletDisk, &images) != nil || volumes.Fsid != images.Fsid {
		return disk.GuardedRoom
	}
	return max(disk.GuardedRoom, int64(volumes.Blocks)*volumes.Bsize/100*f.KubeletPercent)
}

// Of returns the folders as they are for one volume.
func (f Folders) Of(volume Volume) Folders {
	if volume.Dir != "" {
		f.Volumes, f.Plain = volume.Dir, volume.Dir
	}
	return f
}

// Reserved reports whether a name in one of the Folders is set aside for a
// volume. An ID is random, so nothing can have had such a name before.
func Reserved(name, id string) bool {
	rest, found := strings.CutPrefix(name, id)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '_')
}
