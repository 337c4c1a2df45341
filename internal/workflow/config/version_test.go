package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/devices"
	"raftup.dev/raftup/internal/state/kubebuild"
)

func TestVersionIsChosen(t *testing.T) {
	type wish = kubebuild.Wish
	builtIn := "kindest/node:" + strings.TrimSuffix(kubebuild.BuiltIn().Version, "0") + "9"
	image := func(name string) string { return kindHeader + "nodes: [{image: '" + name + "'}, {role: worker}]" }
	for _, test := range []struct {
		text  string
		flags Flags
		want  wish
	}{
		{text: header + "kubernetes: {version: 1.34, mirror: 'http://m'}", want: wish{Version: "v1.34", Mirror: "http://m"}},
		{header + "kubernetes: {from: /k, mirror: 'http://m'}", Flags{Kubernetes: wish{Version: "v1.33"}}, wish{Version: "v1.33", Mirror: "http://m"}},
		{text: image("docker.io/kindest/node:v1.34.3@sha256:01ab"), want: wish{Version: "v1.34.3"}},
		{text: image(builtIn)},
		{image("kindest/node:v1.34.3"), Flags{KindImage: builtIn}, wish{}},
		{image("kindest/node:v1.20.0"), Flags{KindImage: "kindest/node:v1.33.1"}, wish{Version: "v1.33.1"}},
		{image("kindest/node:v1.20.0"), Flags{Kubernetes: wish{From: "/k"}}, wish{From: "/k"}},
	} {
		r, err := load(t, test.text, test.flags)
		must(t, err)
		if r.Kubernetes != test.want || len(r.Warnings) > 0 {
			t.Errorf("%s\ngot %+v and %q, want %+v", test.text, r.Kubernetes, r.Warnings, test.want)
		}
	}
	expectErrors(t, map[string]string{
		header + "kubernetes: {version: 1.90}": "and not 1.90",
		image("kindest/node:v1.30.0"):          "c.yaml:3: nodes[0].image: this raftup runs Kubernetes 1.33 to",
		kindHeader + "nodes: [{image: 'kindest/node:v1.34.0'}, {role: worker, image: '" + builtIn + "'}]": "nodes[1].image: all nodes run one version",
	})
}

func TestMachinesArrive(t *testing.T) {
	r, err := load(t, header+"machines:\n  b: {ssh: {destination: me@h, port: 2222}, pool: gpu, cpus: 2, volumeDirs: [/data]}\n  a:", Flags{})
	must(t, err)
	if m := r.Machines; len(m) != 2 || m[0].SSH.Port != 2222 || m[0].CPUs.Value() != 2 || m[1].Name != "a" || len(r.Cluster.Machines) > 0 {
		t.Errorf("machines: %+v", m)
	}
	for text, given := range map[string]bool{"": false, "machines:": true, "machines: {}": true} {
		if r, err := load(t, header+text, Flags{}); err != nil || r.MachinesGiven != given {
			t.Errorf("%q: want given %t (%v)", text, given, err)
		}
	}
	expectErrors(t, map[string]string{
		header + "machines: {worker-1: {}}":            "kept for sandboxes",
		header + "machines: {a: {volumeDirs: [data]}}": "machines.a: volume folder",
		header + "machines: {a: {mounts: ['/a:/a']}}":  "unknown key",
	})
}

func TestDevicesGoToTheFirstWorker(t *testing.T) {
	hosts := devices.Dirs
	t.Cleanup(func() { devices.Dirs = hosts })
	devices.Dirs = []string{t.TempDir()}
	must(t, os.WriteFile(filepath.Join(devices.Dirs[0], "toy.yaml"), []byte(`cdiVersion: 0.6.0
kind: example.com/toy
devices: [{name: a, containerEdits: {env: [A=1]}}, {name: b, containerEdits: {env: [B=1]}}]`), 0o644))
	for text, index := range map[string]int{"": 0, "workers: 2": 1} {
		r, err := load(t, header+text, Flags{Devices: []string{"example.com/toy=b", "example.com/toy=all"}})
		must(t, err)
		if got := r.Cluster.Nodes[index].Devices; !slices.Equal(got, []string{"example.com/toy=a", "example.com/toy=b"}) {
			t.Errorf("%q: got %q", text, got)
		}
	}
	expectErrors(t, map[string]string{header + "nodes: {worker-1: {devices: [example.com/toy=c]}}": "they have example.com/toy=a"})
}
