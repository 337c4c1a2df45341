// Package loop attaches files to loop devices. These belong to the whole
// machine, so every device made here frees itself when its last user closes it.
package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/machine"
)

const (
	// marker tells our devices from others on the same file.
	marker         = "raftup"
	blockMajor     = 7
	attachAttempts = 100
)

// Available reports whether this process may have loop devices at all.
func Available() bool { return !machine.InUserNamespace() }

// Open returns the loop device of a file, attaching one if there is none. Using
// the existing one matters: a filesystem mounted through two devices is ruined.
func Open(path string, readOnly bool) (*os.File, error) {
	return open(path, filepath.Base(path), readOnly)
}

// OpenPinned is Open for the file behind a descriptor, wherever its name leads by now.
func OpenPinned(file *os.File, readOnly bool) (*os.File, error) {
	return open(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), filepath.Base(file.Name()), readOnly)
}

func open(path, base string, readOnly bool) (*os.File, error) {
	devices, err := find(path, base)
	if err != nil {
		return nil, err
	}
	var found *os.File
	for _, device := range devices {
		info, err := unix.IoctlLoopGetStatus64(int(device.Fd()))
		if found == nil && err == nil && (info.Flags&unix.LO_FLAGS_READ_ONLY != 0) == readOnly {
			found = device
		} else {
			device.Close()
		}
	}
	if found != nil {
		return found, nil
	}
	return attach(path, readOnly)
}

// Find opens our devices on a file.
func Find(path string) ([]*os.File, error) { return find(path, filepath.Base(path)) }

func find(path, base string) ([]*os.File, error) {
	var file unix.Stat_t
	if err := unix.Stat(path, &file); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return search(base, func(info *unix.LoopInfo64) bool {
		return info.Device == file.Dev && info.Inode == file.Ino && unix.ByteSliceToString(info.File_name[:]) == marker
	})
}

// Refresh makes a file's devices follow its size.
func Refresh(path string) error {
	devices, err := Find(path)
	for _, device := range devices {
		err = errors.Join(err, unix.IoctlSetInt(int(device.Fd()), unix.LOOP_SET_CAPACITY, 0))
		device.Close()
	}
	return err
}

// search opens only devices whose file has the given base name, since even
// opening someone else's device delays its release.
func search(base string, matches func(*unix.LoopInfo64) bool) ([]*os.File, error) {
	if !Available() {
		return nil, nil
	}
	entries, err := os.ReadDir("/sys/block")
	if err != nil {
		return nil, err
	}
	var found []*os.File
	for _, entry := range entries {
		backing, err := os.ReadFile(filepath.Join("/sys/block", entry.Name(), "loop/backing_file"))
		if err != nil || filepath.Base(strings.TrimSpace(string(backing))) != base {
			continue
		}
		device, err := openDevice(entry.Name(), os.O_RDONLY)
		if errors.Is(err, unix.ENXIO) {
			continue // It is being released.
		} else if err != nil {
			for _, device := range found {
				device.Close()
			}
			return nil, err
		}
		if info, err := unix.IoctlLoopGetStatus64(int(device.Fd())); err == nil && matches(info) {
			found = append(found, device)
		} else {
			device.Close()
		}
	}
	return found, nil
}

func attach(path string, readOnly bool) (*os.File, error) {
	// Direct I/O keeps data from being cached twice. The kernel ignores it where it cannot work.
	config := unix.LoopConfig{Size: 512, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	copy(config.Info.File_name[:], marker)
	access := os.O_RDWR
	if readOnly {
		access = os.O_RDONLY
		config.Info.Flags |= unix.LO_FLAGS_READ_ONLY
	}
	file, err := os.OpenFile(path, access, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	config.Fd = uint32(file.Fd())

	for attempt := 1; ; attempt++ {
		device, err := configureFree(&config, access)
		if err == nil {
			return device, nil
		}
		// Another process may take the free device first.
		if lostRace := errors.Is(err, unix.EBUSY) || errors.Is(err, unix.ENXIO); !lostRace || attempt == attachAttempts {
			return nil, fmt.Errorf("attach %s to a loop device: %w", path, err)
		}
	}
}

func configureFree(config *unix.LoopConfig, access int) (*os.File, error) {
	number, err := nextFree()
	if err != nil {
		return nil, err
	}
	device, err := openDevice(fmt.Sprintf("loop%d", number), access)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), config); err != nil {
		device.Close()
		return nil, err
	}
	return device, nil
}

func nextFree() (int, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return 0, fmt.Errorf("%w (load the kernel's loop module)", err)
	}
	defer control.Close()
	return unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
}

func openDevice(name string, access int) (*os.File, error) {
	if err := makeNode(name); err != nil {
		return nil, err
	}
	return os.OpenFile("/dev/"+name, access, 0)
}

// makeNode adds a device to /dev, which in a sandbox does not follow the kernel.
func makeNode(name string) error {
	if _, err := os.Stat("/dev/" + name); err == nil {
		return nil
	}
	numbers, err := os.ReadFile(filepath.Join("/sys/block", name, "dev"))
	if err != nil {
		return err
	}
	var major, minor uint32
	if _, err := fmt.Sscanf(string(numbers), "%d:%d", &major, &minor); err != nil || major != blockMajor {
		return fmt.Errorf("%s is not a loop device", name)
	}
	err = unix.Mknod("/dev/"+name, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor)))
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return &fs.PathError{Op: "mknod", Path: "/dev/" + name, Err: err}
	}
	return nil
}

// spareDevices is more than the plugins that run at once could take.
const spareDevices = 32

// Offer fills a sandbox's /dev with the loop devices that a plugin's own `mount` or `losetup` may be given.
// A failure shows in the words of the plugin that needed one.
func Offer() {
	existing, _ := filepath.Glob("/sys/block/loop*")
	// Each device takes a minor number for itself and for each partition that it may have.
	partitions, _ := machine.ReadNumber("/sys/module/loop/parameters/max_part")
	for number := range len(existing) + spareDevices {
		_ = unix.Mknod(fmt.Sprint("/dev/loop", number), unix.S_IFBLK|0o600, int(unix.Mkdev(blockMajor, uint32(number*(partitions+1)))))
	}
	for _, device := range existing {
		_ = makeNode(filepath.Base(device))
	}
}
