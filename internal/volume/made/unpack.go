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

// Names in a volume's top folder while it is being filled.
const (
	// UnpackingFolder gets what Fill unpacks.
	UnpackingFolder = ".raftup-unpacking"
	// UnpackedFolder is its name from when it is whole until all of it has moved up.
	UnpackedFolder = ".raftup-unpacked"
)

// Fill gives the empty data, which is mounted at top, all that unpack puts
// into a folder or none of it. The top gets that folder's owner and mode.
func (d Data) Fill(ctx context.Context, top string, unpack func(folder string) error) (err error) {
	if err := d.FinishFill(top); err != nil {
		return err
	} else if !Empty(top) {
		return errors.New("it is not empty, and an import replaces nothing: make a new volume for it")
	}
	defer func() { err = errors.Join(err, d.FinishFill(top)) }()
	staging := filepath.Join(top, UnpackingFolder)
	// The top stays as it is unless the archive has an entry for it.
	if err := errors.Join(os.Mkdir(staging, 0o700), copyOwner(top, staging)); err != nil {
		return err
	}
	if err := unpack(staging); err != nil {
		return err
	}
	if err := disk.SyncTree(ctx, staging); err != nil {
		return err
	}
	return disk.Rename(staging, filepath.Join(top, UnpackedFolder))
}

// Filling reports whether a Fill has been cut short in a folder.
func Filling(top string) bool {
	_, unpacking := os.Lstat(filepath.Join(top, UnpackingFolder))
	_, unpacked := os.Lstat(filepath.Join(top, UnpackedFolder))
	return unpacking == nil || unpacked == nil
}

// FinishFill moves what a Fill has unpacked into place if that is whole, and else removes it.
func (d Data) FinishFill(top string) error {
	if err := disk.RemoveTree(filepath.Join(top, UnpackingFolder)); err != nil {
		return err
	}
	// A pod may have made that name, and as a link.
	folder, err := os.OpenFile(filepath.Join(top, UnpackedFolder), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	whole := descriptorPath(int(folder.Fd()))
	names, err := folder.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := unix.Rename(filepath.Join(whole, name), filepath.Join(top, name)); err != nil {
			return fmt.Errorf("move %q into place: %w", name, err)
		}
	}
	if err := errors.Join(copyOwner(whole, top), disk.Sync(top)); err != nil {
		return err
	}
	return disk.RemoveFile(folder.Name())
}

func copyOwner(from, to string) error {
	var stat unix.Stat_t
	if err := unix.Stat(from, &stat); err != nil {
		return err
	}
	return Owner{Mode: stat.Mode & 0o7777, UID: int(stat.Uid), GID: int(stat.Gid)}.apply(to)
}
