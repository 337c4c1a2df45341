package config

import (
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
)

func TestSeveralControlPlanes(t *testing.T) {
	const native = "apiVersion: raftup.dev/v1\nkind: Cluster\n"
	for name, c := range map[string]struct {
		file           string
		flags          Flags
		nodes, labeled string
	}{
		"flags": {file: native, flags: Flags{ControlPlanes: new(3), Workers: new(1)}, nodes: "control-plane control-plane-2 control-plane-3 worker-1"},
		"raftup's file": {file: native + "controlPlanes: 3\nnodes: {worker-2: {}, control-plane-2: {labels: {a: b}}}",
			nodes: "control-plane control-plane-2 control-plane-3 worker-1 worker-2", labeled: "control-plane-2"},
		"a flag over the file": {file: native + "controlPlanes: 3\nnodes: {worker-1: {labels: {a: b}}}", flags: Flags{ControlPlanes: new(1)},
			nodes: "control-plane worker-1", labeled: "worker-1"},
		"kind's file": {file: kindHeader + "nodes: [{role: worker}, {role: control-plane}, {labels: {a: b}}, {role: worker}, {}]", flags: Flags{KindNames: true},
			nodes: "k-control-plane k-control-plane2 k-control-plane3 k-worker k-worker2", labeled: "k-control-plane2"},
	} {
		c.flags.Name, c.flags.Config, c.flags.Stdin = "k", "-", strings.NewReader(c.file)
		r, err := Load(c.flags)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := strings.Join(spec.Names(r.Cluster.Nodes), " "); got != c.nodes || r.Cluster.Replicated != (r.controlPlanes() > 1) {
			t.Errorf("%s: the nodes are %s, and replicated is %t", name, got, r.Cluster.Replicated)
		}
		for _, node := range r.Cluster.Nodes {
			if (len(node.Labels) > 0) != (node.Name == c.labeled) {
				t.Errorf("%s: %s has the labels %v", name, node.Name, node.Labels)
			}
		}
	}
	for file, want := range map[string]string{
		"controlPlanes: 0": "1 to 7", "nodes: {control-plane-2: {}}": "controlPlanes is 1", "controlPlanes: 3\nkubernetes: {etcdArgs: [--data-dir=/x]}": "--data-dir",
	} {
		if _, err := Load(Flags{Name: "k", Config: "-", Stdin: strings.NewReader(native + file)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}
