package filetree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// What is left free for running clusters. etcd alone takes 64 MiB at a time, and stops without them.
const (
	ReserveBytes  = 128 << 20
	reserveInodes = 1000
)

// Space is a folder on the filesystem that is being written to.
type Space string

// Check fails with ENOSPC unless that many bytes can be written, and the reserve stays.
func (s Space) Check(bytes int64) error {
	var info unix.Statfs_t
	if err := unix.Statfs(string(s), &info); err != nil {
		return pathError("statfs", string(s), err)
	}
	// A filesystem that makes inodes as it goes reports none.
	if info.Files > 0 && info.Ffree < reserveInodes {
		return fmt.Errorf("%w: the disk has only %d inodes left", unix.ENOSPC, info.Ffree)
	}
	if free := info.Bavail * uint64(info.Bsize); free < uint64(bytes)+ReserveBytes {
		return fmt.Errorf("%w: the last %d MiB of the disk are kept for running clusters", unix.ENOSPC, ReserveBytes>>20)
	}
	return nil
}
