package harness

import (
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/home"
)

// RecordCgroup has a cluster's cgroups removed even if the run is cut short. A cluster
// needs it if its folder is on a mount of the test's, which ends with the namespaces.
func RecordCgroup(t testing.TB, cluster home.Cluster) {
	t.Helper()
	group, err := cgroup.Load(cluster.CgroupFile())
	Must(t, err)
	Must(t, group.Save(CgroupRecord(cluster.Name)))
}

// CgroupRecord is a file in which to save a cgroup that has to go when the run ends.
func CgroupRecord(name string) string {
	return filepath.Join(Scratch(), machinesFolder, name, "cgroup.json")
}

// thawClusters lets the run's PID namespace end, which on cgroup v1 waits for frozen processes.
func thawClusters() {
	for _, state := range []home.Home{Home(), Developer.State(), Colleague.State()} {
		for cluster, err := range state.ClustersAndSpares() {
			if err != nil {
				continue
			}
			if group, err := cgroup.Load(cluster.CgroupFile()); err == nil {
				_ = group.ThawAll() // Nothing else could be done.
			}
		}
	}
}
