package steward

import (
	"errors"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
)

func TestNewMachinesGetAddressesThatAreFreeNow(t *testing.T) {
	cluster := newCluster(t)
	earlier := enroll(t, cluster, "earlier")
	sent := []spec.Machine{newMachine(t, "one"), newMachine(t, "other")}
	placed, err := place(*cluster, sent)
	must(t, err)
	if len(cluster.Machines) != 1 {
		t.Fatalf("what is stored has changed to %+v", cluster.Machines)
	}
	for _, machine := range placed {
		_, err := cluster.MachineOf(machine.Host())
		must(t, err)
		cluster.Machines = append(cluster.Machines, machine)
	}
	if again, err := place(*cluster, sent); err != nil || !spec.Alike(again, placed) {
		t.Errorf("the same call again gives %+v, %v", again, err)
	}
	if _, err := place(*cluster, []spec.Machine{newMachine(t, earlier.Name)}); !errors.Is(err, errOvertaken) {
		t.Errorf("another machine under a name that was just taken: %v", err)
	}
}
