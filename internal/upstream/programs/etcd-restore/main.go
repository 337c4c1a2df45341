// Package etcdrestore links the part of etcdutl that makes a data folder of a snapshot.
package etcdrestore

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Main does the job on standard input, and returns its exit code.
func Main() int {
	var job backup.UnpackJob
	err := json.NewDecoder(os.Stdin).Decode(&job)
	if err == nil {
		err = restore(job)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// restore raises the revision above any that a client has seen, or else its cache would stay stale. A fixed
// step would not do when one backup is restored twice, so it goes by the clock, faster than any cluster writes.
func restore(job backup.UnpackJob) error {
	const leastBump, perMillisecond, peer = 1e9, 10, "unix://" + nodefs.EtcdPeerSocket
	manager := snapshot.NewV3(zap.NewNop())
	status, err := manager.Status(job.Snapshot)
	if err != nil {
		return err
	}
	return manager.Restore(snapshot.RestoreConfig{
		SnapshotPath: job.Snapshot, OutputDataDir: job.Dir,
		Name: job.Node, PeerURLs: []string{peer}, InitialCluster: job.Node + "=" + peer,
		// With the ID of an earlier cluster, it would take messages from members that are left of that.
		InitialClusterToken: rand.Text(),
		RevisionBump:        uint64(max(time.Now().UnixMilli()*perMillisecond-status.Revision, leastBump)), MarkCompacted: true,
	})
}
