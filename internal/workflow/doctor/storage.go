package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/thread"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/home"
)

const (
	mebibyte = 1 << 20
	// The executable, and etcd with its two preallocated logs.
	diskPerCluster = 512 * mebibyte
	diskPerNode    = 16 * mebibyte
	// diskPerStart lets a cluster start on a disk that its own pods have filled, so that they can be deleted.
	diskPerStart = 16 * mebibyte
)

// statNearest looks at the folder, or at the nearest one above it that exists.
func statNearest(dir string) (info unix.Statfs_t, err error) {
	for {
		err = unix.Statfs(dir+"/", &info)
		if !errors.Is(err, fs.ErrNotExist) || dir == "/" {
			break
		}
		dir = filepath.Dir(dir)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", dir, err)
	}
	return info, err
}

func checkFilesystem(needs Needs) checkup.Finding {
	info, err := statNearest(needs.StateDir)
	if err != nil {
		return failed(err, needs.moveState())
	}
	if finding := judgeFilesystem(needs, info); finding.Verdict != checkup.OK || os.Geteuid() != 0 {
		return finding
	}
	if err := findOverlay(); err != nil {
		return mendable(fmt.Errorf("the kernel has no overlay filesystem: %w", err), "sudo modprobe overlay", afterUpgrade)
	}
	return ok("%s can hold containers", needs.StateDir)
}

// findOverlay asks for the filesystem, which loads its module. An ordinary user may do so only in a mount namespace of their own.
func findOverlay() error {
	return thread.Run(func() error {
		if userns.Inside() && unix.Unshare(unix.CLONE_FS|unix.CLONE_NEWNS) != nil {
			return nil // The check of namespaces says so.
		}
		overlay, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
		if err != nil {
			return err
		}
		return unix.Close(overlay)
	})
}

func judgeFilesystem(needs Needs, info unix.Statfs_t) checkup.Finding {
	dir := needs.StateDir
	const ntfs3, zfs = 0x7366746e, 0x2fc12fc1
	// None of these can be the upper layer of an overlay.
	unfit := map[uint32]string{
		unix.OVERLAYFS_SUPER_MAGIC: "overlayfs", unix.NFS_SUPER_MAGIC: "NFS", unix.FUSE_SUPER_MAGIC: "FUSE",
		unix.V9FS_MAGIC: "9p", unix.CIFS_SUPER_MAGIC: "CIFS", unix.SMB2_SUPER_MAGIC: "SMB", unix.MSDOS_SUPER_MAGIC: "FAT",
		unix.EXFAT_SUPER_MAGIC: "exFAT", unix.ECRYPTFS_SUPER_MAGIC: "eCryptfs", ntfs3: "NTFS",
	}
	switch name := unfit[uint32(info.Type)]; {
	case name != "":
		return failed(fmt.Errorf("%s is on %s, which cannot hold containers' files", dir, name), needs.moveState())
	case info.Flags&unix.ST_RDONLY != 0:
		return failed(fmt.Errorf("%s is on a read-only filesystem", dir), needs.moveState())
	case info.Flags&unix.ST_NOEXEC != 0:
		return failed(fmt.Errorf("%s is on a filesystem mounted noexec", dir), needs.moveState())
	case info.Type == zfs:
		return checkup.Finding{Verdict: checkup.Warning, Detail: dir + " is on ZFS, which holds containers only from version 2.2", Fix: "if pods do not start, " + needs.moveState()}
	}
	return ok("%s", dir)
}

func checkDisk(needs Needs) checkup.Finding {
	info, err := statNearest(needs.StateDir)
	if err != nil {
		return failed(err, needs.moveState())
	}
	free := int64(info.Bavail) * info.Bsize
	needed := int64(diskPerCluster + needs.Nodes*diskPerNode)
	if needs.Stored {
		needed = diskPerStart
	}
	if free < needed {
		return failed(fmt.Errorf("%s has %d MiB free, and %d MiB are needed", needs.StateDir, free/mebibyte, needed/mebibyte), "free some space, or "+needs.moveState())
	}
	return ok("%d MiB free", free/mebibyte)
}

// moveState says how to put the state on another filesystem.
func (n Needs) moveState() string {
	if n.fixedPlace {
		return "mount an ext4, XFS or btrfs filesystem at " + n.StateDir
	}
	return "set " + home.Variable + " to a folder on ext4, XFS or btrfs, as in `" + home.Variable + "=/data/raftup raftup create`"
}
