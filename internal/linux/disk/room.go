package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The levels at which raftup acts on a disk that fills up, in bytes that are left.
const (
	// ShortRoom is where status begins to warn.
	ShortRoom = 1 << 30
	// GuardedRoom is kept from volumes, and from a sandbox's pod that writes fast.
	GuardedRoom = 512 << 20
	// EvictionRoom is where a sandbox's kubelet evicts pods, whatever has filled the disk.
	EvictionRoom = 128 << 20
)

// Room returns the bytes that are left on a path's filesystem.
func Room(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stat.Bavail) * stat.Bsize, nil
}

// TimeToFill is how long even the fastest writer needs for so many bytes, kept within bounds that suit polling.
func TimeToFill(bytes int64, least time.Duration) time.Duration {
	const bytesPerMillisecond = 4 << 20
	return min(max(time.Duration(bytes/bytesPerMillisecond)*time.Millisecond, least), 10*time.Second)
}

// ErrNoRoom says that reserving would leave too little of the disk free.
var ErrNoRoom = errors.New("there is no room")

// Reserve gives a file at least the size, and disk blocks for all of that, if that leaves enough bytes free. It changes no data.
func Reserve(file *os.File, size, leave int64) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return err
	}
	missing := size - stat.Blocks*512
	if missing <= 0 && stat.Size >= size {
		return nil
	}
	if room, err := Room(file.Name()); err != nil {
		return err
	} else if missing > room-leave {
		return fmt.Errorf("%w for %d MiB: %d MiB are free, and raftup leaves the last %d MiB of this disk", ErrNoRoom, missing>>20, room>>20, leave>>20)
	}
	err := unix.Fallocate(int(file.Fd()), 0, 0, size)
	// ZFS, for one, cannot reserve.
	if errors.Is(err, unix.EOPNOTSUPP) {
		err = file.Truncate(max(size, stat.Size))
	}
	if err != nil {
		return &fs.PathError{Op: "reserve room for", Path: file.Name(), Err: err}
	}
	return nil
}
