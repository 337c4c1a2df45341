package cluster

import (
	"strings"
	"testing"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

func TestStorageOutsideTheNodesIsNamed(t *testing.T) {
	var warnings strings.Builder
	c := &Cluster{Folder: home.Home(t.TempDir()).Cluster("dev"), Spec: &spec.Cluster{Nodes: []spec.Node{{Name: "worker-1"}}}, report: progress.New(&warnings)}
	for _, record := range []store.Record{
		{Plugin: "ext4", Volume: plugin.Volume{Claim: "built-in", Block: true}},
		{HostPath: "/dev/sdb", Volume: plugin.Volume{Claim: "device", Block: true}},
		{HostPath: "/srv/data", Volume: plugin.Volume{Claim: "folder"}},
		{Plugin: "lvm", Volume: plugin.Volume{Claim: "logical"}},
	} {
		record.ID, record.Namespace = record.Claim, "team"
		if err := store.Save(c.Folder.Node("worker-1").Path(nodefs.StateDir), &record); err != nil {
			t.Fatal(err)
		}
	}
	c.warnOfOutsideStorage()
	if !strings.Contains(warnings.String(), ": team/device, team/logical\n") {
		t.Errorf("it says %q", &warnings)
	}
}
