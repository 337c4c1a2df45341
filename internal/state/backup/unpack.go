package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// Database is a Backup or a Survivor.
type Database interface {
	// CopyDatabase writes a snapshot of etcd, which ends with its SHA-256.
	CopyDatabase(io.Writer) error
}

// Survivor is the data of a member that has no quorum, and so does not change it.
type Survivor etcddir.Dir

// CopyDatabase implements Database.
func (s Survivor) CopyDatabase(to io.Writer) error {
	file, err := os.OpenInRoot(string(s), "member/snap/db")
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), file); err != nil {
		return err
	}
	_, err = to.Write(hash.Sum(nil))
	return err
}

// Unpack makes dir such a folder, in place of whatever was there. The node is etcd's only member, of the cluster's epoch.
func Unpack(ctx context.Context, from Database, cluster *spec.Cluster, node, dir string) (err error) {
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
	if err := errors.Join(err, from.CopyDatabase(snapshot), snapshot.Close()); err != nil {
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
