package e2e

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// mountingVolumePlugin makes a filesystem in a file, and mounts it with the system's own tools.
const mountingVolumePlugin = `#!/bin/sh
set -e
PATH=/usr/sbin:/usr/bin:/sbin:/bin
folder="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
case $1 in
fingerprint) echo '{"version": "1.0.0"}' ;;
create)
	[ -e "$folder.ext4" ] || { truncate -s "$DHV_CAPACITY_MIN_BYTES" "$folder.ext4" && mkfs.ext4 -q "$folder.ext4"; }
	mountpoint -q "$folder" || { mkdir -p "$folder" && mount "$folder.ext4" "$folder"; }
	echo "{\"path\": \"$folder\", \"bytes\": $DHV_CAPACITY_MIN_BYTES}" ;;
delete)
	! mountpoint -q "$folder" || umount "$folder"
	rm -rf "$folder" "$folder.ext4" ;;
esac
`

func (l *volumeLab) expectMountingPlugin(node string) {
	hv := l.create("mounted --node %s --plugin mounting --size 32Mi", node)
	pod := l.run("user", "mounted")
	l.expect(pod, "echo kept >/data/note && grep ' /data ' /proc/mounts", "/dev/loop")
	l.remove(pod)
	l.volume("delete mounted").OK(l.t)
	awaitNoLoopDevice(l.t, hv)
}

func TestVolumePluginMountsAFileAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.install("worker-1", "mounting", mountingVolumePlugin)
	lab.expectMountingPlugin("worker-1")
}

func TestVolumeNamesOfNomad(t *testing.T) {
	lab := sharedVolumeLab(t)
	file := func(name, node string) string {
		return imageFile(t, "volume.hcl", fmt.Appendf(nil, "name = %q\nconstraint {\n attribute = \"$${node.unique.name}\"\n value = %q\n}\n", name, node))
	}
	names := map[string]bool{}
	for _, name := range []string{"db-data", "db_data", "data[0]"} {
		names[lab.create("-f %s", file(name, "worker-1")).Name] = true
		lab.volume("status %s", name).OK(t)
	}
	if len(names) != 3 {
		t.Errorf("three names became %v", names)
	}
	lab.volume("create -f %s", file("db_data", "worker-2")).Fails(t, "its node worker-1 fails the constraint", "another name")
}

func TestPlainFoldersAllBindWhateverTheirSize(t *testing.T) {
	lab := sharedVolumeLab(t)
	var pods []*corev1.Pod
	for _, name := range []string{"a", "b", "c"} {
		lab.claim(name, volume.ClassStandard, "300Ti", corev1.ReadWriteOnce)
		pods = append(pods, lab.CreatePod(t, lab.pod(name, "", name)))
	}
	for _, pod := range pods {
		lab.AwaitPod(t, pod, harness.Ready)
	}
}

// Nomad has had each of these faults. Its third, the deletion of a claimed volume, is in TestVolumeInUseCannotBeDeleted.
func TestVolumesKeepToTheirPluginFolderAndNamespace(t *testing.T) {
	lab := sharedVolumeLab(t)
	t.Run("no program outside the plugin folder runs", func(t *testing.T) {
		outside := lab.onNode("worker-2", "outside")
		harness.Must(t, os.WriteFile(outside, []byte("#!/bin/sh\n: >\"$0.ran\"\n"), 0o755))
		lab.volume("create escape --node worker-2 --plugin ../outside").Fails(t, "cannot name a plugin")
		applied := lab.Apply(lab.namespace, `{apiVersion: raftup.dev/v1, kind: HostVolume, metadata: {name: escape}, spec: {nodeName: worker-2, plugin: ../outside}}`)
		if applied.Code == 0 {
			lab.awaitReason("escape", volume.ReasonUnplaceable)
		}
		if _, err := os.Stat(outside + ".ran"); err == nil {
			t.Error("the program ran")
		}
	})
	t.Run("a deletion leaves the claim of that name in another namespace", func(t *testing.T) {
		other := newVolumeLab(t, lab.Cluster)
		own, others := lab.create("data"), other.create("data")
		pod := other.run("user", "data")
		other.expect(pod, "echo kept >/data/note", "")
		lab.volume("delete data").OK(t)
		lab.awaitErased(own)
		other.expect(pod, "cat /data/note", "kept")
		if got := other.kubectl("get", "persistentvolumeclaim", "data", "-o", "jsonpath={.spec.volumeName} {.metadata.deletionTimestamp}").OK(t); got != volumePV(others).Name {
			t.Errorf("the other claim is %q", got)
		}
	})
}
