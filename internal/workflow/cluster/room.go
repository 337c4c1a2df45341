package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/docker/go-units"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/layerfs"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
)

// freeDeadFiles makes room for a start on a disk that has little. It removes only what no program will read again.
func (c *Cluster) freeDeadFiles(ctx context.Context) error {
	before, err := disk.Room(c.Folder.Dir)
	if err != nil || before >= disk.ShortRoom || c.Running() {
		return err
	}
	var errs []error
	for _, node := range c.Spec.Nodes {
		errs = append(errs, freeDeadFilesOf(ctx, c.Folder.Node(node.Name)))
	}
	errs = append(errs, c.collectImages(ctx), disk.Sync(c.Folder.Dir))
	if room, _ := disk.Room(c.Folder.Dir); room < disk.EvictionRoom {
		errs = append(errs, disk.RemoveFile(c.Folder.ReserveFile()))
	}
	if err := errors.Join(errs...); err != nil {
		c.report.Warnf("cannot free all the files of ended containers: %v", err)
	}
	if after, _ := disk.Room(c.Folder.Dir); after-before >= 1<<20 {
		c.report.Printf("The disk is nearly full, so %s of files that are no longer needed were removed.", units.BytesSize(float64(after-before)))
	}
	return nil
}

// freeDeadFilesOf removes the older logs of a stopped node, and what its containers wrote outside their volumes. A start makes new containers.
func freeDeadFilesOf(ctx context.Context, node nodefs.Root) error {
	layers, err := layerfs.List(ctx, node)
	var folders, dead []string
	for _, id := range layers.Containers {
		folders = append(folders, path.Join(layerfs.Dir, id, "fs"))
	}
	if refusal := node.RefuseLinks(append(folders, nodefs.LogDir)...); refusal != nil {
		return refusal
	}
	for _, folder := range folders {
		entries, _ := os.ReadDir(node.Path(folder)) // containerd may have been removing it.
		for _, entry := range entries {
			dead = append(dead, filepath.Join(node.Path(folder), entry.Name()))
		}
	}
	for _, name := range nodefs.Programs {
		dead = append(dead, node.Program(name).OlderLogFile())
	}
	for _, file := range dead {
		err = errors.Join(err, disk.RemoveTree(file))
	}
	return err
}

func (c *Cluster) collectImages(ctx context.Context) error {
	images := store.Store(c.Folder.ImagesDir())
	unlock, err := images.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return images.Collect()
}

// inspectRoom adds the room on disk and in etcd to a status, with a warning for each that is running out.
func (s *Status) inspectRoom(ctx context.Context, folder home.Cluster, replicated bool, registered []corev1.Node) {
	s.DiskFreeBytes, _ = disk.Room(folder.Dir) // Its description has just been read from there.
	if s.State == Running {
		limit := 2 * time.Second
		if replicated {
			limit *= 5 // Those that are away take their time.
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if database, err := keeperapi.InspectDatabase.Call(ctx, keeperapi.Connect(folder), rpc.Nothing{}); err == nil {
			s.Database = &database
		}
		if replicated {
			s.Warnings = append(s.Warnings, memberWarnings(s.Database)...)
		}
	}
	for i := range s.Nodes {
		node := apistate.FindNode(registered, s.Nodes[i].Name)
		if node == nil {
			continue
		}
		if report, found := volume.ReportOf(node); found && s.Nodes[i].Enrolled {
			s.Nodes[i].DiskFreeBytes = report.FreeBytes
		}
		s.Nodes[i].DiskPressure = slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeDiskPressure && condition.Status == corev1.ConditionTrue
		})
	}
	s.Warnings = append(s.Warnings, s.roomWarnings()...)
}

func (s *Status) roomWarnings() (warnings []string) {
	if s.DiskFreeBytes < disk.ShortRoom {
		warnings = append(warnings, fmt.Sprintf("the disk is nearly full, and below %d MiB pods are evicted: delete pods or volumes, run `raftup image prune`, or free room in %s",
			disk.GuardedRoom>>20, filepath.Dir(filepath.Dir(s.Folder))))
	}
	for _, node := range s.Nodes {
		if node.DiskPressure {
			warnings = append(warnings, node.Name+" is short of disk, so it evicts pods and takes no new ones: free room on its disk")
		}
	}
	const advice = ": delete objects that you do not need, or give etcd a larger --quota-backend-bytes"
	switch {
	case s.Database == nil:
	case s.Database.Full:
		warnings = append(warnings, "etcd is full, and takes no change but deletions until there is room"+advice)
	case s.Database.Crowded():
		warnings = append(warnings, "etcd is nearly full"+advice)
	}
	return warnings
}
