package spec

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func place(cluster *Cluster, machine Machine) (Machine, error) {
	if err := cmp.Or(cluster.SetMachine(machine), cluster.PlaceMachines()); err != nil {
		return machine, err
	}
	return *cluster.Machine(machine.Name), nil
}

func TestMachinesAndSandboxesShareNoAddress(t *testing.T) {
	cluster := clusterWithWorkers(MaxWorkers, "10.2.0.0/16")
	if err := cluster.AssignAddresses(); err != nil {
		t.Fatal(err)
	}
	nodes := cluster.Nodes
	for i := range MaxMachines {
		machine, err := place(cluster, Machine{Node: Node{Name: fmt.Sprint("m", i)}})
		if err != nil {
			t.Fatal(err)
		}
		nodes = append(nodes, machine.Node)
	}
	seen := map[netip.Addr]bool{cluster.Network.Gateway(): true, cluster.Network.Host(): true}
	for _, node := range nodes {
		pods := node.PodRange.Addr()
		if seen[node.Address] || seen[pods] || !cluster.Network.Nodes.Contains(node.Address) || !cluster.Network.Pods.Contains(pods) {
			t.Fatalf("%s has %s and %s", node.Name, node.Address, node.PodRange)
		}
		seen[node.Address], seen[pods] = true, true
	}
	if _, err := place(cluster, Machine{Node: Node{Name: "more"}}); err == nil {
		t.Error("there is no limit")
	}
	if again, err := place(cluster, Machine{Node: Node{Name: "m7"}}); err != nil || again.Address != nodes[MaxWorkers+8].Address {
		t.Errorf("a known machine got %s, %v", again.Address, err)
	}
}

func TestSmallPodRangeFillsFromBothEnds(t *testing.T) {
	cluster := clusterWithWorkers(0, "10.2.0.0/24")
	if err := cluster.AssignAddresses(); err != nil {
		t.Fatal(err)
	}
	if _, err := place(cluster, Machine{Node: Node{Name: "first"}}); err != nil {
		t.Fatal(err)
	}
	_, machineErr := place(cluster, Machine{Node: Node{Name: "second"}})
	cluster.Nodes = append(cluster.Nodes, Node{Name: "worker-1"})
	for _, err := range []error{machineErr, cluster.AssignAddresses()} {
		if err == nil || !strings.Contains(err.Error(), "room for 2 nodes") {
			t.Errorf("error = %v", err)
		}
	}
}

func TestValidateMachineName(t *testing.T) {
	for name, valid := range map[string]bool{
		"gpu-01": true, "gpu-01.example.com": true, "worker-gpu": true,
		"": false, "GPU": false, "a_b": false, "../a": false, "control-plane": false, "worker-7": false, strings.Repeat("a", 64): false,
	} {
		if err := ValidateMachineName(name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}
