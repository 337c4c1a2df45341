package spec

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func clusterWithWorkers(workers int, pods string) *Cluster {
	cluster := &Cluster{
		Network: Network{Nodes: netip.MustParsePrefix("10.1.0.0/23"), Pods: netip.MustParsePrefix(pods)},
		Nodes:   []Node{{Name: "control-plane", Role: ControlPlane}},
	}
	for i := range workers {
		cluster.Nodes = append(cluster.Nodes, Node{Name: WorkerName(i + 1), Role: Worker})
	}
	return cluster
}

func TestLargestClusterHasDistinctAddresses(t *testing.T) {
	cluster := clusterWithWorkers(MaxWorkers, "10.2.0.0/16")
	if err := cluster.AssignAddresses(); err != nil {
		t.Fatal(err)
	}
	seen := map[netip.Addr]bool{cluster.Network.Gateway(): true, cluster.Network.Host(): true}
	for _, node := range cluster.Nodes {
		pods := node.PodRange.Masked().Addr()
		if seen[node.Address] || seen[pods] || !cluster.Network.Nodes.Contains(node.Address) || !cluster.Network.Pods.Contains(pods) {
			t.Fatalf("%s has %s and %s", node.Name, node.Address, node.PodRange)
		}
		seen[node.Address], seen[pods] = true, true
	}
}

func TestAddressesStayAndGapsAreFilled(t *testing.T) {
	cluster := clusterWithWorkers(3, "10.2.0.0/23")
	if err := cluster.AssignAddresses(); err != nil {
		t.Fatal(err)
	}
	removed, kept := cluster.Nodes[1], cluster.Nodes[2]
	cluster.Nodes = append(slices.Delete(cluster.Nodes, 1, 2), Node{Name: "new"})
	if err := cluster.AssignAddresses(); err != nil {
		t.Fatal(err)
	}
	if added := cluster.Nodes[3]; added.Address != removed.Address || added.PodRange != removed.PodRange || cluster.Nodes[1].Address != kept.Address {
		t.Errorf("nodes = %v", cluster.Nodes)
	}
	cluster.Nodes = append(cluster.Nodes, Node{Name: "one too many"})
	if err := cluster.AssignAddresses(); err == nil || !strings.Contains(err.Error(), "room for 4 nodes") {
		t.Errorf("error = %v", err)
	}
}
