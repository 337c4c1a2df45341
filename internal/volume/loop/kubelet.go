package loop

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/state/nodefs"
)

// The kubelet keeps a pod's block device open by putting a loop device of its
// own on top, with losetup. That one does not free itself, so it would outlive a
// killed sandbox and keep the volume's device with it.

// lockGrace lets the kubelet see its device before it goes.
const lockGrace = 2 * time.Second

// PrepareForKubelet puts the device that losetup will pick next into /dev.
func PrepareForKubelet() error {
	number, err := nextFree()
	if err != nil {
		return err
	}
	return makeNode(fmt.Sprintf("loop%d", number))
}

// DropKubeletLock frees the kubelet's device on top of the one published at
// target, and reports whether there was one. The caller must hold that one open.
func DropKubeletLock(target string) (bool, error) {
	var published unix.Stat_t
	if err := unix.Stat(target, &published); err != nil {
		return false, &os.PathError{Op: "stat", Path: target, Err: err}
	}
	// Both paths end in the pod's UID.
	locks, err := search(filepath.Base(target), func(info *unix.LoopInfo64) bool {
		return published.Rdev != 0 && info.Rdevice == published.Rdev && info.Flags&unix.LO_FLAGS_AUTOCLEAR == 0
	})
	for _, lock := range locks {
		err = errors.Join(err, setAutoclear(lock))
		time.AfterFunc(lockGrace, func() { lock.Close() })
	}
	return len(locks) > 0, err
}

// FreeOrphans frees the kubelet's devices of nodes that ended before DropKubeletLock came to them.
// The kernel then names their file "/", since it is mounted nowhere, and keeps the start of its path.
// A failure is only logged, since it must not keep a node from starting or a cluster from going.
func FreeOrphans() {
	const volumesPath = nodefs.KubeletDir + "/plugins/kubernetes.io/csi/volumeDevices/hv-"
	orphans, err := search("/", func(info *unix.LoopInfo64) bool {
		return info.Rdevice != 0 && bytes.HasPrefix(info.File_name[:], []byte(volumesPath))
	})
	for _, orphan := range orphans {
		err = errors.Join(err, setAutoclear(orphan), orphan.Close())
	}
	if err != nil {
		slog.Warn("cannot free a loop device that a kubelet left", "error", err)
	}
}

func setAutoclear(device *os.File) error {
	info, err := unix.IoctlLoopGetStatus64(int(device.Fd()))
	if err != nil {
		return err
	}
	info.Flags |= unix.LO_FLAGS_AUTOCLEAR
	return unix.IoctlLoopSetStatus64(int(device.Fd()), info)
}
