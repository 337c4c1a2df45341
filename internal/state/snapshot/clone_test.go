package snapshot

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/state/spec"
)

func tiedSnapshot(fromFile bool) *Snapshot {
	origin, everywhere := sampleCluster(), netip.IPv4Unspecified()
	origin.API = spec.API{Address: everywhere, Port: 6443}
	origin.Ports = []spec.Port{{Address: everywhere, HostPort: 80, NodePort: 30080, Protocol: spec.TCP}}
	origin.NodeDefaults.Mounts = []spec.Mount{{HostPath: "/", NodePath: "/mnt/root", ReadOnly: true}}
	origin.Nodes[1].Mounts = []spec.Mount{{HostPath: "/srv/db", NodePath: "/mnt/db"}}
	origin.Nodes[1].CPUs = new(resource.MustParse("64"))
	origin.HostPorts, origin.Registries = []uint16{2375}, []spec.Registry{{Host: "docker.io", SkipVerify: true}}
	origin.Autostart = true
	return &Snapshot{Manifest: NewManifest(origin, time.Now()), FromFile: fromFile}
}

func TestPlanTakesNoTiesFromAFile(t *testing.T) {
	clone, err := tiedSnapshot(true).Plan(spec.Cluster{Name: "copy"})
	must(t, err)
	c := clone.Cluster
	if len(c.Effective(c.Nodes[1]).Mounts)+len(c.HostPorts)+len(c.Registries)+len(c.Ports) > 0 || c.API.Address.IsValid() || c.API.Port != 0 || c.Autostart || c.Nodes[1].Stopped {
		t.Errorf("the clone is %+v", c)
	}
	if len(clone.Ports) != 1 || !clone.Ports[0].Address.IsLoopback() || clone.Ports[0].HostPort != 0 || len(clone.Warnings) != 4 {
		t.Errorf("its ports are %+v, and the warnings %q", clone.Ports, clone.Warnings)
	}
}

func TestPlanKeepsHarmlessTiesOfAStoredSnapshot(t *testing.T) {
	clone, err := tiedSnapshot(false).Plan(spec.Cluster{Name: "copy"})
	must(t, err)
	c := clone.Cluster
	if mounts := c.Effective(c.Nodes[1]).Mounts; len(mounts) != 1 || !mounts[0].ReadOnly || len(c.HostPorts) != 1 || len(c.Registries) != 1 || len(clone.Warnings) != 1 {
		t.Errorf("the clone is %+v, with the warnings %q", c, clone.Warnings)
	}
}

func TestPlanWarnsOfFoldersThatAreSharedOrGone(t *testing.T) {
	tied := tiedSnapshot(false)
	origin := &tied.Manifest.Cluster
	origin.NodeDefaults.Mounts[0].HostPath = t.TempDir() + "/gone"
	clone, err := tied.Plan(spec.Cluster{Name: "copy", NodeDefaults: spec.NodeSettings{Mounts: origin.Nodes[1].Mounts}})
	must(t, err)
	warnings := strings.Join(clone.Warnings, "\n")
	if len(clone.Cluster.NodeDefaults.Mounts) != 1 || !strings.Contains(warnings, `writes to the host's "/srv/db"`) || !strings.Contains(warnings, "/gone") {
		t.Errorf("the clone is %+v", clone)
	}
}

func TestPlanTakesWhatIsAsked(t *testing.T) {
	asked := spec.Cluster{
		Name: "copy", HostPorts: []uint16{2375}, Registries: []spec.Registry{{Host: "docker.io"}},
		Ports: []spec.Port{{Address: netip.IPv4Unspecified(), HostPort: 8080, NodePort: 30080, Protocol: spec.TCP, Node: "control-plane"}},
		NodeDefaults: spec.NodeSettings{
			CPUs: new(resource.MustParse("1")), Mounts: []spec.Mount{{HostPath: "/tmp/a", NodePath: "/mnt/db"}, {HostPath: "/tmp/b", NodePath: "/mnt/root"}},
		},
	}
	for _, fromFile := range []bool{false, true} {
		clone, err := tiedSnapshot(fromFile).Plan(asked)
		must(t, err)
		worker := clone.Cluster.Effective(clone.Cluster.Nodes[1])
		if !slices.Equal(worker.Mounts, asked.NodeDefaults.Mounts) || worker.CPUs.Value() != 1 || len(clone.Ports)+len(clone.Warnings) > 0 || clone.Cluster.Registries[0].SkipVerify {
			t.Errorf("the clone is %+v", clone)
		}
	}
}

func TestPlanRefusesAnotherShape(t *testing.T) {
	same := sampleCluster()
	_, err := tiedSnapshot(true).Plan(same)
	must(t, err)
	for want, change := range map[string]func(*spec.Cluster){
		"nodes":   func(c *spec.Cluster) { c.Nodes[1].Name, c.Nodes[1].KubeletArgs = "worker-7", []string{"--v=4"} },
		"labels":  func(c *spec.Cluster) { c.NodeDefaults.Labels = map[string]string{"disk": "ssd"} },
		"ranges":  func(c *spec.Cluster) { c.Network.Pods = netip.MustParsePrefix("10.1.0.0/16") },
		"add-ons": func(c *spec.Cluster) { c.Disabled = []spec.Addon{spec.CoreDNS} },
		"storage": func(c *spec.Cluster) { c.Kubernetes.APIServerArgs = []string{"--etcd-prefix=other"} },
	} {
		asked := sampleCluster()
		change(&asked)
		if _, err := tiedSnapshot(true).Plan(asked); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("other %s give %v", want, err)
		}
	}
}

func TestPlanAddsWorkersAndSettings(t *testing.T) {
	tied := tiedSnapshot(false)
	tied.Manifest.Cluster.Nodes[1].Name = "worker-2"
	tied.Manifest.Cluster.Kubernetes.SchedulerArgs = []string{"--v=2"}
	asked := spec.Cluster{
		Name: "copy", Monitor: true, RegistryPort: 5001, Kubernetes: spec.Kubernetes{APIServerArgs: []string{"--v=4"}},
		Nodes: []spec.Node{{Name: "control-plane", Role: spec.ControlPlane}, {Name: "worker-1", Role: spec.Worker}, {Name: "worker-2", Role: spec.Worker}},
	}
	clone, err := tied.Plan(asked)
	must(t, err)
	c := clone.Cluster
	if !slices.Equal(spec.Names(c.Nodes), []string{"control-plane", "worker-2", "worker-3"}) || !c.Nodes[2].PodRange.IsValid() || c.Nodes[2].Address == c.Nodes[1].Address ||
		!c.Monitor || c.RegistryPort != 5001 || len(c.Kubernetes.APIServerArgs) != 1 || len(c.Kubernetes.SchedulerArgs) != 1 {
		t.Errorf("the clone is %+v", c)
	}
}

func TestRewindKeepsTheClustersTies(t *testing.T) {
	current := sampleCluster()
	current.Name, current.ID, current.API.Port = "own", "own-id", 26443
	current.Nodes = append(current.Nodes, spec.Node{Name: "worker-2", Role: spec.Worker})
	current.Nodes[1].Mounts = []spec.Mount{{HostPath: "/home/db", NodePath: "/mnt/db"}}
	rewound, err := tiedSnapshot(true).Rewind(current)
	must(t, err)
	c := rewound.Cluster
	if c.Name != "own" || c.ID != "own-id" || c.API.Port != 26443 || len(c.Nodes) != 2 || len(c.Ports)+len(c.HostPorts)+len(c.Registries) > 0 ||
		!slices.Equal(c.Effective(c.Nodes[1]).Mounts, current.Nodes[1].Mounts) || len(rewound.Warnings) != 1 {
		t.Errorf("the cluster is %+v, with the warnings %q", c, rewound.Warnings)
	}
	renamed, err := current.Copy()
	must(t, err)
	renamed.TakeKindNames()
	if rewound, err = tiedSnapshot(true).Rewind(*renamed); err != nil || !slices.Equal(rewound.Cluster.Nodes[1].Mounts, current.Nodes[1].Mounts) {
		t.Errorf("with other names, the cluster is %+v, and the error %v", rewound.Cluster, err)
	}
	current.Ports = []spec.Port{{Address: netip.IPv4Unspecified(), HostPort: 80, NodePort: 80, Protocol: spec.TCP, Node: "worker-2"}}
	if _, err := tiedSnapshot(true).Rewind(current); err == nil || !strings.Contains(err.Error(), "worker-2") {
		t.Errorf("a port of a node that goes gives %v", err)
	}
}
