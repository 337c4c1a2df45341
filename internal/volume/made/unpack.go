package made

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
)

// unpackingFolder gets what Fill unpacks, until that is whole.
const unpackingFolder = ".raftup-import"

// Fill gives the empty data, whose top folder is open as top, all that unpack
// puts into a folder or none of it. The top gets that folder's owner and mode.
func (d Data) Fill(ctx context.Context, top *os.File, unpack func(folder string) error) (err error) {
	dir := descriptorPath(int(top.Fd()))
	staging := filepath.Join(dir, unpackingFolder)
	if err := disk.RemoveTree(staging); err != nil {
		return err
	} else if !Empty(dir) {
		return errors.New("it is not empty, and an import replaces nothing: make a new volume for it")
	}
	defer func() { err = errors.Join(err, disk.Discard(staging)) }()
	// The top stays as it is unless the archive has an entry for it.
	if err := errors.Join(os.Mkdir(staging, 0o700), copyOwner(dir, staging)); err != nil {
		return err
	}
	if err := unpack(staging); err != nil {
		return err
	}
	entries, err := os.ReadDir(staging)
	if err := errors.Join(err, disk.SyncTree(ctx, staging)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := unix.Rename(filepath.Join(staging, entry.Name()), filepath.Join(dir, entry.Name())); err != nil {
			return fmt.Errorf("move %q into place: %w", entry.Name(), err)
		}
	}
	return copyOwner(staging, dir)
}

func copyOwner(from, to string) error {
	var stat unix.Stat_t
	if err := unix.Stat(from, &stat); err != nil {
		return err
	}
	return Owner{Mode: stat.Mode & 0o7777, UID: int(stat.Uid), GID: int(stat.Gid)}.apply(to)
}
