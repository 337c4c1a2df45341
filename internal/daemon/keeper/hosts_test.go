package keeper

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/spec"
)

func (k *keeper) enroll(t *testing.T, name string) spec.Machine {
	key, err := pki.NewKey()
	must(t, err)
	public, err := pki.EncodePublicKey(&key.PublicKey)
	must(t, err)
	tunnelKey, err := tunnel.EnsureKey(filepath.Join(t.TempDir(), "key"))
	must(t, err)
	machine, err := k.cluster().PutMachine(spec.Machine{
		Node: spec.Node{Name: name, Role: spec.Worker}, PublicKey: public, TunnelKey: tunnelKey.Public(), LANAddress: netip.MustParseAddr("192.0.2.7"), MTU: spec.PodMTU,
	})
	must(t, err)
	return machine
}

func TestAMachineOutlastsAMissingOrInvalidHost(t *testing.T) {
	k := newKeeper(t)
	edited, spoilt, missing := k.enroll(t, "edited").Host(), k.enroll(t, "spoilt").Host(), k.enroll(t, "missing").Host()
	edited.Spec.Pool, spoilt.Spec.Pool, spoilt.Spec.TunnelKey = "gpu", "gpu", ""
	view := withHosts(k.cluster(), []raftupv1.Host{*edited, *spoilt})
	if got := view.Machines; len(got) != 3 || got[0].Pool != "gpu" || got[0].HostProblem != "" ||
		got[1].Pool != "" || !strings.HasPrefix(got[1].HostProblem, "is invalid") || got[2].HostProblem != "is missing" {
		t.Fatalf("the view is %+v", got)
	}
	if got := withHosts(view, []raftupv1.Host{*missing}).Machine("missing"); !spec.Alike(got, k.cluster().Machine("missing")) {
		t.Errorf("with its Host back, the machine is %+v", got)
	}
}

func TestALostViewIsFilledFromTheHosts(t *testing.T) {
	k := newKeeper(t)
	k.prepare(t, *k.worker())
	sandbox, err := k.host(*k.worker())
	must(t, err)
	machine := k.enroll(t, "gpu-01")
	copied := machine.Host()
	copied.Name, k.cluster().Machines = "copied", nil
	if got := withHosts(k.cluster(), []raftupv1.Host{*sandbox, *machine.Host(), *copied}).Machines; !spec.Alike(got, []spec.Machine{machine}) {
		t.Errorf("the view is %+v", got)
	}
}

func TestAChangeReachesOnlyTheNodesThatWouldActDifferently(t *testing.T) {
	k := newKeeper(t)
	k.enroll(t, "gpu-01")
	_, err := tunnel.EnsureKey(k.folder.TunnelKey())
	must(t, err)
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
		wanted, err := k.cluster().Copy()
		must(t, err)
		c.change(wanted)
		if got, err := k.changedNodes(k.cluster(), wanted); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s changes %q (%v), want %q", name, got, err, c.want)
		}
	}
}
