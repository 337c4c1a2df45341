package spec

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	raftupv1 "raftup.dev/raftup/api/v1"
)

// rack has two machines, of which the second has every setting.
func rack(t *testing.T) (*Cluster, Machine) {
	cluster := clusterWithWorkers(1, "10.2.0.0/16")
	assignErr := cluster.AssignAddresses()
	_, firstErr := place(cluster, Machine{Node: Node{Name: "first"}, TunnelKey: "first's"})
	machine, err := place(cluster, Machine{
		Node: Node{Name: "gpu-01", Role: ControlPlane, Stopped: true, Software: Software{Release: "0123abcd", Build: "v1.34.3"}, NodeSettings: NodeSettings{
			CPUs: new(resource.MustParse("1500m")), Memory: new(resource.MustParse("4Gi")), Labels: map[string]string{"rack": "a"}, KubeletArgs: []string{"--max-pods=20"},
			Taints: []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}, {Key: "slow", Effect: corev1.TaintEffectPreferNoSchedule}},
		}},
		Pool: "gpu", Site: "lab", MTU: 1200, PublicKey: "public", TunnelKey: "tunnel", Firewall: FirewallKeep, VolumeDirs: []string{"/data/a", "/data/ab"},
		LANAddress: netip.MustParseAddr("192.0.2.7"), HubEndpoint: netip.MustParseAddrPort("192.0.2.1:51870"),
		SSH: SSH{Destination: "gpu-01.lab", User: "admin", Port: 2222, ConfigFile: "/ssh/config", Identity: "/ssh/key"},
	})
	if err := errors.Join(assignErr, firstErr, err); err != nil {
		t.Fatal(err)
	}
	return cluster, machine
}

func TestAHostHoldsAllOfAMachine(t *testing.T) {
	cluster, machine := rack(t)
	written := machine.Host()
	for field, value := range reflect.ValueOf(written.Spec).Fields() {
		if value.IsZero() {
			t.Errorf("the Host has no %s", field.Name)
		}
	}
	stored, err := json.Marshal(written)
	host := new(raftupv1.Host)
	if err := errors.Join(err, json.Unmarshal(stored, host)); err != nil {
		t.Fatal(err)
	}
	if got, err := cluster.MachineOf(host); err != nil || !Alike(got, machine) {
		t.Errorf("got %+v (%v), want %+v", got, err, machine)
	}
}

func TestAWrongHostIsRefused(t *testing.T) {
	cluster, machine := rack(t)
	first := cluster.Machines[0]
	newcomer := func(h *raftupv1.Host) {
		h.Name, h.Spec.Address, h.Spec.PodRange, h.Spec.TunnelKey = "new", Nth(cluster.Network.Nodes, upperHalf+9).String(), cluster.Network.podRange(50).String(), "new"
	}
	for _, c := range []struct {
		want string
		edit func(*raftupv1.Host)
	}{
		{"", newcomer},
		{"cannot change", func(h *raftupv1.Host) { h.Spec.Address = first.Address.String() }},
		{"another node has", func(h *raftupv1.Host) { h.Spec.TunnelKey = first.TunnelKey }},
		{"another node has", func(h *raftupv1.Host) { newcomer(h); h.Spec.Address = first.Address.String() }},
		{"another node has", func(h *raftupv1.Host) { newcomer(h); h.Spec.PodRange = cluster.Nodes[0].PodRange.String() }},
		{"upper half", func(h *raftupv1.Host) { newcomer(h); h.Spec.Address = cluster.Network.Gateway().String() }},
		{"its pod range is not", func(h *raftupv1.Host) { newcomer(h); h.Spec.PodRange = cluster.Network.Pods.String() }},
		{"lanAddress", func(h *raftupv1.Host) { h.Spec.LANAddress = "" }},
		{"is not a release", func(h *raftupv1.Host) { h.Spec.Release = "../other" }},
		{"is not a build", func(h *raftupv1.Host) { h.Spec.KubernetesBuild = "v1.34.3/.." }},
		{"plain absolute path", func(h *raftupv1.Host) { h.Spec.VolumeDirs = []string{"/data/.."} }},
		{"in or around another", func(h *raftupv1.Host) { h.Spec.VolumeDirs = []string{"/data/a", "/data"} }},
		{"taint", func(h *raftupv1.Host) { h.Spec.Taints = []string{"gpu:Never"} }},
	} {
		host := machine.Host()
		c.edit(host)
		if _, err := cluster.MachineOf(host); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v, want %q", err, c.want)
		}
	}
}
