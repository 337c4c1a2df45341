package made

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
)

// Data is a folder, file or device that raftup may erase and alter.
type Data struct{ path string }

// Path is where the data is.
func (d Data) Path() string { return d.path }

// Owner is the owner and mode of a top folder. An ID of -1 stays as it is.
type Owner struct {
	Mode     uint32
	UID, GID int
}

// NewFolder makes a folder, and fails if the name is taken.
func NewFolder(path string) (Data, error) {
	if err := os.Mkdir(path, 0o700); err != nil {
		return Data{}, err
	}
	return Data{path: path}, nil
}

// NewFile makes a file with all its room reserved, as disk.Reserve does, and fails if the name is taken.
func NewFile(path string, size, leave int64) (Data, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return Data{}, err
	}
	return Data{path: path}, errors.Join(disk.Reserve(file, size, leave), file.Close())
}

// Erase removes the data. It stops at a mount.
func (d Data) Erase() error {
	if d.path == "" {
		return errors.New("there is nothing that raftup may erase")
	}
	return disk.Discard(d.path)
}

// SetOwner changes a folder.
func (d Data) SetOwner(owner Owner) error { return owner.apply(d.path) }

// SetFilesystemOwner changes the top of the ext4 filesystem in a file, which is attached to device.
// It mounts that at no path, so a crash leaves no mount behind.
func (d Data) SetFilesystemOwner(device *os.File, owner Owner) error {
	filesystem, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(filesystem)
	if err := unix.FsconfigSetString(filesystem, "source", device.Name()); err != nil {
		return err
	}
	if err := unix.FsconfigCreate(filesystem); err != nil {
		return err
	}
	mount, err := unix.Fsmount(filesystem, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return owner.apply(descriptorPath(mount))
}

func (o Owner) apply(path string) error {
	if err := unix.Chown(path, o.UID, o.GID); err != nil {
		return fmt.Errorf("set the owner: %w", err)
	}
	if err := unix.Chmod(path, o.Mode); err != nil {
		return fmt.Errorf("set the mode: %w", err)
	}
	return nil
}

func descriptorPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
