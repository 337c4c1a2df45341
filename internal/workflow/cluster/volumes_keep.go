package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/place"
	"raftup.dev/raftup/internal/volume/store"
)

// keptDir gets the data in a sandbox that raftup did not make, when the sandbox goes.
func (c *Cluster) keptDir() string {
	return filepath.Join(string(c.Folder.Home), "kept", c.Folder.Name)
}

// outlastsNode reports whether a volume's data is the user's own. What a clone has of that is a copy.
func outlastsNode(record *store.Record) bool { return record.Source == made.Found && !record.Cloned }

// keepForeignData runs before a cluster's folder is removed. One that never came up has nothing of the user's.
func (c *Cluster) keepForeignData(context.Context) error {
	if c.Spec != nil && !c.Spec.Complete || c.Folder.IsSpare() {
		return nil
	}
	nodes, _ := os.ReadDir(c.Folder.NodesDir()) // Without it there is nothing to keep.
	for _, node := range nodes {
		if err := c.keepForeignDataOf(node.Name()); err != nil {
			return err
		}
	}
	return nil
}

// releaseVolumesOf runs before a stopped node's folder is removed.
func (c *Cluster) releaseVolumesOf(node string) error {
	if err := c.keepForeignDataOf(node); err != nil {
		return err
	}
	return disk.RemoveFile(place.SharedFile(c.Folder.VolumeHoldsDir(), node))
}

func (c *Cluster) keepForeignDataOf(node string) error {
	root := c.Folder.Node(node)
	records, _ := store.List(root.Path(nodefs.StateDir)) // A damaged record must not make a cluster impossible to delete.
	for _, record := range records {
		if !outlastsNode(&record) {
			continue
		}
		// Of a mounted host folder, only the bare mount point is here.
		source, found := resolveInNode(root, record.Path)
		if !found || made.Empty(source) {
			continue
		}
		target := filepath.Join(c.keptDir(), filepath.Base(record.Namespace+"_"+record.Name+"_"+record.ID))
		if len(filepath.Base(target)) > unix.NAME_MAX {
			target = filepath.Join(c.keptDir(), filepath.Base(record.ID))
		}
		// A restore has kept an earlier state of it.
		if _, err := os.Lstat(target); err == nil {
			target = filepath.Join(c.keptDir(), filepath.Base(record.ID)+time.Now().UTC().Format("_20060102-150405.000"))
		}
		err := disk.MakeFolder(c.keptDir(), 0o700)
		if err == nil {
			err = disk.Rename(source, target)
		}
		if err != nil {
			return fmt.Errorf("raftup did not make the data of volume %s, and cannot keep it: move %s away, and try again: %w", record.Title(), source, err)
		}
		c.report.Printf("The data of volume %q was not made by raftup, and is now in %q.", record.Title(), target)
		if userns.Unprivileged() {
			c.report.Printf("What pods wrote there as other users is open to you in `unshare --map-auto --map-root-user`.")
		}
	}
	return nil
}

// resolveInNode returns where the host has a folder or file with content that lies below a node's root.
func resolveInNode(root nodefs.Root, path string) (resolved string, found bool) {
	top, err := os.Open(string(root))
	if err != nil {
		return "", false
	}
	defer top.Close()
	fd, err := unix.Openat2(int(top.Fd()), path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_XDEV})
	if err != nil {
		return "", false
	}
	data := os.NewFile(uintptr(fd), path)
	defer data.Close()
	info, err := data.Stat()
	topInfo, topErr := top.Stat()
	if err != nil || topErr != nil || os.SameFile(info, topInfo) || !info.IsDir() && info.Size() == 0 {
		return "", false
	}
	resolved, err = os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd))
	return resolved, err == nil
}
