package vitals

import "golang.org/x/sys/unix"

// MeasureDisks returns each filesystem of the folders once. As in df, the room that is kept for root is not part of the limit.
func MeasureDisks(folders ...string) (disks []Disk) {
	seen := map[uint64]bool{}
	for _, folder := range folders {
		var file unix.Stat_t
		var filesystem unix.Statfs_t
		if unix.Stat(folder, &file) != nil || seen[file.Dev] || unix.Statfs(folder, &filesystem) != nil || len(disks) == MaxDisks {
			continue
		}
		seen[file.Dev] = true
		used := int64(filesystem.Blocks-filesystem.Bfree) * filesystem.Frsize
		disks = append(disks, Disk{folder, Room{UsedBytes: used, LimitBytes: used + int64(filesystem.Bavail)*filesystem.Frsize}})
	}
	return disks
}
