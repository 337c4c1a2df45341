package placement

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

func newNode(name, disk string, free int64, labels ...string) corev1.Node {
	report, _ := json.Marshal(volume.Report{Disk: disk, FreeBytes: free, Problems: map[string]string{"ext4": "mkfs.ext4 is missing"}})
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{volume.ReportAnnotation: string(report)},
			Labels: map[string]string{volume.PluginLabelPrefix + "mkdir": "0.0.1"},
		},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	return node
}

func sized(bytes int64) v1.HostVolumeSpec {
	return v1.HostVolumeSpec{Capacity: v1.Capacity{Min: volume.Quantity(bytes)}}
}

func TestChoose(t *testing.T) {
	nodes := []corev1.Node{
		newNode("a-tainted", "1", 9000), newNode("b-down", "2", 9000), newNode("c-cordoned", "3", 9000),
		newNode("d", "shared", 1000), newNode("e", "shared", 1000, "rack=r1"),
		newNode("f", "4", 500, volume.PoolLabel+"=fast", volume.PluginLabelPrefix+"lvm=1.0"),
	}
	nodes[0].Spec.Taints = []corev1.Taint{{Key: "control-plane", Effect: corev1.TaintEffectNoSchedule}}
	nodes[1].Status.Conditions = nil
	nodes[2].Spec.Unschedulable = true
	// This one may still take 300 from the disk that d and e share.
	placed := v1.HostVolume{Spec: sized(400), Status: v1.HostVolumeStatus{NodeName: "d", VolumeReport: v1.VolumeReport{Used: volume.Quantity(100)}}}
	cluster := NewCluster(nodes, []v1.HostVolume{placed})

	for _, test := range []struct {
		spec          v1.HostVolumeSpec
		node, refusal string
	}{
		{spec: sized(700), node: "e"},
		{spec: sized(701), refusal: "d, e, f: only 700 B is free and not promised"},
		{spec: v1.HostVolumeSpec{NodeName: "a-tainted"}, node: "a-tainted"},
		{spec: v1.HostVolumeSpec{NodeName: "c-cordoned"}, node: "c-cordoned"},
		{spec: v1.HostVolumeSpec{NodeName: "b-down"}, refusal: "b-down: not ready"},
		{spec: v1.HostVolumeSpec{NodeName: "z"}, refusal: `there is no node "z"`},
		{spec: v1.HostVolumeSpec{Pool: "fast"}, node: "f"},
		{spec: v1.HostVolumeSpec{Pool: "all"}, node: "e"},
		{spec: v1.HostVolumeSpec{Pool: "default", NodeName: "f"}, refusal: "not in pool default"},
		{spec: v1.HostVolumeSpec{Plugin: "lvm"}, node: "f"},
		{spec: v1.HostVolumeSpec{Plugin: "ext4"}, refusal: "2 more: plugin ext4: mkfs.ext4 is missing"},
		{spec: v1.HostVolumeSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"rack": "r2"}}}, refusal: "node selector"},
		{spec: v1.HostVolumeSpec{Constraints: []v1.Constraint{{Attribute: "${node.unique.name}", Value: "d"}}}, node: "d"},
	} {
		node, err := cluster.Choose(&test.spec)
		if node != test.node || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%+v: got %q, %v, want %q, %q", test.spec, node, err, test.node, test.refusal)
		}
	}
	if err := cluster.CheckGrowth(&placed, 1100); err != nil {
		t.Error(err)
	}
	if cluster.CheckGrowth(&placed, 1101) == nil {
		t.Error("a volume may grow past the room on its disk")
	}
}

func TestConstraints(t *testing.T) {
	node := newNode("worker-1", "", 0, "rack=r1", "disks=10", "os=6.1.0-18-amd64", "features=ssd, raid", "app=1.2.0-rc.2")
	for text, want := range map[string]bool{
		"${meta.rack}||r1": true, "${meta.rack}|!=|r1": false, "${meta.none}|!=|r1": true, "${meta.none}|=|": false,
		"${meta.disks}|>|9": true, "${meta.disks}|<=|10": true, "${meta.disks}|<|10": false, "${meta.none}|<|10": false,
		"${node.unique.name}|regexp|^worker-[0-9]$": true, "${node.pool}|=|default": true,
		"${meta.features}|set_contains|raid,ssd": true, "${meta.features}|set_contains|raid,nvme": false,
		"${meta.features}|set_contains_any|raid,nvme": true,
		"${meta.os}|version|>= 5.10, < 7":             true, "${meta.os}|version|> 6.1": false, "${meta.rack}|version|> 1": false,
		"${meta.os}|version|~> 6.0": true, "${meta.os}|version|~> 6.0.0": false,
		"${attr.plugins.host_volume.mkdir.version}|semver|>= 0.0.1": true,
		"${meta.app}|semver|>= 1.2":                                 false, "${meta.app}|semver|> 1.2.0-rc.1, < 1.2.0-rc.10": true, "${meta.app}|semver|> 1.1.9": true,
		"${meta.rack}|is_set|": true, "${meta.rack}|is_not_set|": false, "${meta.none}|is_not_set|": true,
	} {
		parts := strings.Split(text, "|")
		if got, err := meets(&node, v1.Constraint{Attribute: parts[0], Operator: parts[1], Value: parts[2]}); got != want || err != nil {
			t.Errorf("%s: got %t, %v", text, got, err)
		}
	}
	for _, text := range []string{"${attr.vault.version}||1", "${meta.a}|like|b", "${meta.a}|regexp|(", "${meta.a}|version|new", "|distinct_hosts|true", "||b"} {
		parts := strings.Split(text, "|")
		if ValidateConstraint(v1.Constraint{Attribute: parts[0], Operator: parts[1], Value: parts[2]}) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
