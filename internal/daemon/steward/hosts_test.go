package steward

import (
	"errors"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCluster(t *testing.T) *spec.Cluster {
	cluster := &spec.Cluster{
		Name: "dev", ID: "0123456789", Release: "release",
		Network: spec.Network{Nodes: netip.MustParsePrefix("10.213.0.0/23"), Pods: netip.MustParsePrefix("10.244.0.0/16"), Services: netip.MustParsePrefix("10.96.0.0/16")},
		Nodes:   []spec.Node{{Name: "control-plane", Role: spec.ControlPlane}, {Name: "worker-1", Role: spec.Worker}},
	}
	must(t, cluster.AssignAddresses())
	return cluster
}

func newMachine(t *testing.T, name string) spec.Machine {
	key, err := pki.NewKey()
	must(t, err)
	public, err := pki.EncodePublicKey(&key.PublicKey)
	must(t, err)
	tunnelKey, err := tunnel.EnsureKey(filepath.Join(t.TempDir(), "key"))
	must(t, err)
	return spec.Machine{
		Node: spec.Node{Name: name, Role: spec.Worker}, PublicKey: public, TunnelKey: tunnelKey.Public(), LANAddress: netip.MustParseAddr("192.0.2.7"), MTU: spec.PodMTU,
	}
}

func enroll(t *testing.T, cluster *spec.Cluster, name string) spec.Machine {
	must(t, cluster.SetMachine(newMachine(t, name)))
	must(t, cluster.PlaceMachines())
	return *cluster.Machine(name)
}

func TestAMachineOutlastsAMissingOrInvalidHost(t *testing.T) {
	cluster := newCluster(t)
	edited, spoilt, missing := enroll(t, cluster, "edited").Host(), enroll(t, cluster, "spoilt").Host(), enroll(t, cluster, "missing").Host()
	edited.Spec.Pool, spoilt.Spec.Pool, spoilt.Spec.TunnelKey = "gpu", "gpu", ""
	view := withHosts(cluster, []raftupv1.Host{*edited, *spoilt})
	if got := view.Machines; len(got) != 3 || got[0].Pool != "gpu" || got[0].HostProblem != "" ||
		got[1].Pool != "" || !strings.HasPrefix(got[1].HostProblem, "is invalid") || got[2].HostProblem != "is missing" {
		t.Fatalf("the view is %+v", got)
	}
	if got := withHosts(view, []raftupv1.Host{*missing}).Machine("missing"); !spec.Alike(got, cluster.Machine("missing")) {
		t.Errorf("with its Host back, the machine is %+v", got)
	}
}

func TestALostViewIsFilledFromTheHosts(t *testing.T) {
	cluster := newCluster(t)
	sandbox := &raftupv1.Host{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}}
	machine := enroll(t, cluster, "gpu-01")
	copied := machine.Host()
	copied.Name, cluster.Machines = "copied", nil
	if got := withHosts(cluster, []raftupv1.Host{*sandbox, *machine.Host(), *copied}).Machines; !spec.Alike(got, []spec.Machine{machine}) {
		t.Errorf("the view is %+v", got)
	}
}

func TestAChangeReachesOnlyTheNodesThatWouldActDifferently(t *testing.T) {
	cluster := newCluster(t)
	enroll(t, cluster, "gpu-01")
	for name, c := range map[string]struct {
		change func(*spec.Cluster)
		want   []string
	}{
		"a new node":                           {func(c *spec.Cluster) { c.Nodes = append(c.Nodes, spec.Node{Name: "worker-2", Role: spec.Worker}) }, nil},
		"a label":                              {func(c *spec.Cluster) { c.NodeDefaults.Labels = map[string]string{"a": "b"} }, nil},
		"an API flag":                          {func(c *spec.Cluster) { c.Kubernetes.APIServerArgs = []string{"--v=2"} }, []string{"control-plane"}},
		"a machine's flag":                     {func(c *spec.Cluster) { c.Machines[0].KubeletArgs = []string{"--v=2"} }, []string{"gpu-01"}},
		"a gate":                               {func(c *spec.Cluster) { c.Kubernetes.FeatureGates = map[string]bool{"A": true} }, []string{"control-plane", "worker-1", "gpu-01"}},
		"a release that one is held back from": {func(c *spec.Cluster) { c.Nodes[1].Software, c.Release = c.Software(), "next" }, []string{"control-plane"}},
	} {
		wanted, err := cluster.Copy()
		must(t, err)
		c.change(wanted)
		if got, _, err := compare(record.Record{}.With(cluster), record.Record{}.With(wanted), t.TempDir()); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s changes %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestNoEditOfAHostMakesOrUnmakesAControlPlane(t *testing.T) {
	for name, c := range map[string]struct {
		role spec.Role
		edit func(*raftupv1.HostSpec)
	}{
		"promotion":   {spec.Worker, func(host *raftupv1.HostSpec) { host.Role = string(spec.ControlPlane) }},
		"demotion":    {spec.ControlPlane, func(host *raftupv1.HostSpec) { host.Role = "" }},
		"revocation":  {spec.ControlPlane, func(host *raftupv1.HostSpec) { host.Revoked = true }},
		"another way": {spec.ControlPlane, func(host *raftupv1.HostSpec) { host.LANAddress = "192.0.2.8" }},
	} {
		cluster := newCluster(t)
		enroll(t, cluster, "ash")
		cluster.Machines[0].Role = c.role
		host := cluster.Machines[0].Host()
		c.edit(&host.Spec)
		got := withHosts(cluster, []raftupv1.Host{*host}).Machines[0]
		if problem := got.HostProblem; !strings.HasPrefix(problem, "is invalid") {
			t.Errorf("%s: the Host's problem is %q", name, problem)
		} else if got.HostProblem = ""; !spec.Alike(got, cluster.Machines[0]) {
			t.Errorf("%s: the machine is %+v", name, got)
		}
	}
}

func TestAChangeFromAnOlderDescriptionIsRefusedWithoutAKeeper(t *testing.T) {
	began := newCluster(t)
	enroll(t, began, "ash")
	began.Nodes, began.Detached, began.Machines[0].Role = nil, true, spec.ControlPlane
	stored, wanted := *began, *began
	stored.Monitor, wanted.LendLogins = true, []string{"example.com"}
	change := keeperapi.ChangeBetween(began, &wanted)
	if err := checkChange(record.Record{}.With(&stored), change, &wanted); !errors.Is(err, errOvertaken) {
		t.Errorf("it would undo another's change: %v", err)
	}
	for _, current := range []*spec.Cluster{began, &wanted} {
		must(t, checkChange(record.Record{}.With(current), change, &wanted))
	}
}
