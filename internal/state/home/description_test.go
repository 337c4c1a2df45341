package home

import (
	"errors"
	"os"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inherited returns a cluster with a machine, as release 0.1.0 stored it.
func inherited(t *testing.T) (Cluster, *spec.Cluster) {
	folder := Home(t.TempDir()).Cluster("old")
	content, err := os.ReadFile("../../../test/compat/testdata/0.1.0/cluster.json")
	must(t, errors.Join(err, disk.WriteFile(folder.SpecFile(), content, 0o600)))
	cluster, err := folder.Load()
	if err != nil || cluster.FormatVersion != 1 || len(cluster.Machines) == 0 {
		t.Fatalf("loaded %+v, %v", cluster, err)
	}
	return folder, cluster
}

func TestTheMachinesOfFormat1MoveToTheView(t *testing.T) {
	folder, cluster := inherited(t)
	must(t, folder.Save(cluster))
	if stored, _ := os.ReadFile(folder.SpecFile()); strings.Contains(string(stored), `"machines"`) {
		t.Errorf("the description still lists machines: %s", stored)
	}
	if view, err := folder.LoadHosts(); !view.Ahead || !spec.Alike(view.Machines, cluster.Machines) {
		t.Errorf("the view is %+v, %v", view, err)
	}
	again, err := folder.Load()
	if err != nil || again.FormatVersion != spec.FormatVersion || !spec.Alike(again, cluster) || !spec.Alike(again.Machines, cluster.Machines) {
		t.Errorf("it reads back as %+v, %v", again, err)
	}
	// Otherwise the keeper would take their new Hosts for invalid.
	for _, machine := range again.Machines {
		if read, err := again.MachineOf(machine.Host()); err != nil || !spec.Alike(read, machine) {
			t.Errorf("the Host of %+v gives %+v, %v", machine, read, err)
		}
	}
}

func TestSavingFormat2LeavesTheViewToTheKeeper(t *testing.T) {
	folder, cluster := inherited(t)
	must(t, errors.Join(folder.Save(cluster), folder.SaveHosts(Hosts{})))
	cluster.Autostart = !cluster.Autostart
	must(t, folder.Save(cluster))
	if view, err := folder.LoadHosts(); err != nil || view.Ahead || len(view.Machines) > 0 {
		t.Errorf("the view is %+v, %v", view, err)
	}
}

func TestOnlyANewerViewKeepsAClusterFromOpening(t *testing.T) {
	folder, cluster := inherited(t)
	must(t, folder.Save(cluster))
	for view, opens := range map[string]bool{"": true, `{"formatVersion": 1, "mach`: true, `{"formatVersion": 99}`: false} {
		must(t, disk.WriteFile(folder.HostsFile(), []byte(view), 0o600))
		if _, err := folder.Load(); (err == nil) != opens {
			t.Errorf("with the view %q: %v", view, err)
		}
	}
}
