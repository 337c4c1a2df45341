package soak

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// rack is a cluster and one machine, each on a disk of its own.
type rack struct {
	victim
	lab     *harness.Lab
	machine *harness.Machine
}

func TestPowerCutsWithAMachine(t *testing.T) {
	t.Log("seed", *seed)
	disk := harness.NewStateDisk(t, 4<<30)
	r := rack{victim: victim{harness.Create(t, "--disable", "operator,metrics-server"), disk}, lab: harness.NewLab(t)}
	harness.RecordCgroup(t, r.Folder)
	r.machine = r.lab.Machine(t, "oak", r.lab.Subnet(t, "198.18.1", 1500), 11)
	type side struct {
		name string
		cut  func(*testing.T, *os.Process)
	}
	for range *rounds {
		for _, side := range []side{{"machine", r.rebootMachine}, {"hub", r.rebootHub}} {
			passed := t.Run(side.name, func(t *testing.T) {
				random, cut := dice(t), func(command *os.Process) { side.cut(t, command) }
				r.enroll(t, random, cut)
				r.loadImage(t, random, cut)
				r.unenroll(t, random, cut)
			})
			if !passed {
				return
			}
		}
	}
}

func (r rack) rebootHub(t *testing.T, command *os.Process) {
	r.disk.CutPower(t, command)
	r.Raftup("start").OK(t)
}

// rebootMachine also does what systemd would at boot. That fails on a machine that is not wholly enrolled.
func (r rack) rebootMachine(t *testing.T, _ *os.Process) {
	r.machine.CutPower(t)
	r.machine.PowerOn(t)
	r.machine.Shell("ip link delete raftup0; ip route flush type unreachable; nft flush ruleset; " + nodefs.Executable + " machine start")
}

func (r rack) enroll(t *testing.T, random *rand.Rand, cut func(*os.Process)) {
	if !strike(t, random, r.lab.Enroll(r.Cluster, "oak"), 7*time.Second, cut) {
		harness.Run(r.lab.Enroll(r.Cluster, "oak")).OK(t)
	}
	pod := r.RunPod(t, harness.Pod(metav1.NamespaceDefault, "on-oak", "oak", harness.Idle))
	r.Kubectl("delete", "pod", pod.Name).OK(t)
}

func (r rack) loadImage(t *testing.T, random *rand.Rand, cut func(*os.Process)) {
	archive, version := newApp(t, random)
	if !strike(t, random, r.Command("load-image", archive), 1500*time.Millisecond, cut) {
		r.Raftup("load-image", archive).OK(t)
	}
	harness.Must(t, r.runsApp(t, version, "oak"))
}

func (r rack) unenroll(t *testing.T, random *rand.Rand, cut func(*os.Process)) {
	if !strike(t, random, r.Command("unenroll", "oak"), 2*time.Second, cut) && r.Spec(t).Machine("oak") != nil {
		r.Raftup("unenroll", "oak").OK(t)
	}
	if r.Spec(t).Machine("oak") != nil {
		t.Error("the cluster still has the machine")
	}
	if left := r.machine.Shell("find /opt /var/lib -path '*raftup*' -o -path '*kubelet*'").OK(t); left != "" {
		t.Errorf("the machine still has %s", left)
	}
}
