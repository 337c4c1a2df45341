package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/spec"
)

// UnpackProgram is the name under which the executable does an UnpackJob, which needs etcd's storage.
const UnpackProgram = "etcd-restore"

// UnpackJob makes a data folder for the etcd of one node.
type UnpackJob struct{ Snapshot, Node, Dir string }

// Unpack makes dir such a folder, in place of whatever was there. The node is etcd's only member, of the cluster's epoch.
func (b *Backup) Unpack(ctx context.Context, cluster *spec.Cluster, node, dir string) (err error) {
	job := UnpackJob{Snapshot: dir + ".db", Node: node, Dir: dir}
	if err := errors.Join(disk.RemoveTree(dir), disk.RemoveTree(job.Snapshot)); err != nil {
		return err
	}
	snapshot, err := os.OpenFile(job.Snapshot, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.RemoveTree(job.Snapshot)) }()
	input, err := json.Marshal(job)
	if err := errors.Join(err, b.CopyDatabase(snapshot), snapshot.Close()); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args[0], cmd.Stdin = UnpackProgram, bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("unpack the database (%w): %s", err, strings.TrimSpace(string(output)))
	}
	if cluster.Replicated {
		if err := etcddir.Dir(dir).Save(etcddir.Note{Epoch: cluster.Epoch}); err != nil {
			return err
		}
	}
	return disk.SyncTree(ctx, dir)
}
