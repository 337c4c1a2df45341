package database

import (
	"context"
	"os"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Folder is a control plane's own state, which has the keys and the backups where a cluster's folder has them.
var Folder = home.Cluster{Dir: nodefs.StateDir}

// Backup fills an empty file from the node's etcd, and reads it back.
func Backup(ctx context.Context, cluster *spec.Cluster, file *os.File) error {
	c, err := connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return backup.Write(ctx, cluster, Folder, c.ClientConn, file)
}

// unpackedDir holds the data of a new epoch until the agent starts in that epoch.
const unpackedDir = nodefs.EtcdDir + "-unpacked"

// Found makes data with which the node begins a cluster's new epoch alone.
func Found(ctx context.Context, from backup.Database, cluster *spec.Cluster, node string) error {
	return backup.Unpack(ctx, from, cluster, node, unpackedDir)
}

// TakeUpFounded puts that data in the place of etcd's, which is set aside. Nothing may start etcd meanwhile.
func TakeUpFounded(ctx context.Context, epoch int) (founded bool, err error) {
	if note, err := etcddir.Dir(unpackedDir).Note(); err != nil || note.Epoch == 0 || note.Epoch != epoch {
		return false, err
	}
	// The others' caches are of the data that goes.
	for _, name := range []string{nodefs.Etcd, nodefs.APIServer, nodefs.ControllerManager, nodefs.Scheduler} {
		if err := nodefs.Self.Program(name).Stop(ctx, syscall.SIGKILL); err != nil {
			return false, err
		}
	}
	if _, err := dataDir.SetAside(time.Now()); err != nil {
		return false, err
	} else if err := disk.RemoveTree(nodefs.EtcdDir); err != nil {
		return false, err
	}
	return true, disk.Rename(unpackedDir, nodefs.EtcdDir)
}
