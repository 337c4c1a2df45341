package e2e

import (
	"errors"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/test/harness"
)

func TestVolumeWritersShareOneNodeAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.claim("writer", "standard", "1Mi", corev1.ReadWriteOnce)
	lab.create("multi --access-mode single-node-multi-writer --plugin ext4 --size 16Mi")
	for _, claim := range []string{"writer", "multi"} {
		first, second := lab.CreatePod(t, lab.pod(claim+"-1", "", claim)), lab.CreatePod(t, lab.pod(claim+"-2", "", claim))
		lab.Exec(lab.AwaitPod(t, first, harness.Ready), "printf one > /data/log").OK(t)
		lab.expect(lab.AwaitPod(t, second, harness.Ready), "printf two >> /data/log; cat /data/log", "onetwo")
		lab.await(claim, func(hv *v1.HostVolume) bool { return len(hv.Status.Claimants) == 2 })
	}
	lab.awaitEvent("writer", "the size is not enforced")
	status := lab.volume("status writer").OK(t)
	for _, want := range []string{"1.0 MiB (not enforced)", "writer-1", "writer-2", "/var/lib/raftup-node/volumes/"} {
		harness.Must(t, harness.Contains(status, want))
	}
}

func TestVolumeReaderOnlyRefusesWritesAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	class := lab.class(storagev1.StorageClass{Parameters: map[string]string{"accessMode": "single-node-reader-only"}})
	lab.claim("folder", class, "1Mi", corev1.ReadWriteOnce)
	lab.create("image --plugin ext4 --size 16Mi --access-mode single-node-reader-only")
	lab.create("device --plugin ext4 --size 1Mi --access-mode single-node-reader-only --attachment-mode block-device")
	withGroup := lab.pod("folder-2", "", "folder")
	withGroup.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000))}
	pods := []*corev1.Pod{lab.pod("folder-1", "", "folder"), withGroup, lab.pod("image", "", "image")}
	device := lab.CreatePod(t, lab.blockPod("device", "device"))
	for _, pod := range pods {
		lab.CreatePod(t, pod)
	}
	for _, pod := range pods {
		lab.Exec(lab.AwaitPod(t, pod, harness.Ready), "ls /data && touch /data/file").Fails(t, "Read-only file system")
	}
	lab.expect(lab.AwaitPod(t, device, harness.Ready), "wc -c < /dev/data", "1048576")
	lab.Exec(device, "echo x | dd of=/dev/data").Fails(t, "not permitted")
}

func TestVolumeReaderOnlySeesWhatItsNodeChanges(t *testing.T) {
	lab := sharedVolumeLab(t)
	hv := lab.create("folder --node worker-1 --access-mode single-node-reader-only")
	folder := lab.Folder.Node("worker-1").Path(hv.Status.Path)
	newMarker(t, folder+"/part")
	pod := lab.pod("reader", "", "folder")
	container := &pod.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: "/part", SubPath: "part"})
	pod = lab.RunPod(t, pod)
	lab.expect(pod, "test ! -e /data/marker && cat /data/part/marker", "mine")
	lab.Exec(pod, "touch /part/file").Fails(t, "Read-only file system")

	newMarker(t, folder)
	harness.Must(t, errors.Join(os.WriteFile(folder+"/next", []byte("next"), 0o600), os.Rename(folder+"/next", folder+"/part/marker")))
	lab.expect(pod, "cat /data/marker /data/part/marker", "minenext")
}

func TestVolumeSingleWriterMakesTheSecondPodWait(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.claim("data", "standard", "1Mi", corev1.ReadWriteOncePod)
	first := lab.run("first", "data")
	lab.Exec(first, "echo mine > /data/note").OK(t)
	second := lab.CreatePod(t, lab.pod("second", "", "data"))
	lab.awaitEvent("second", "ReadWriteOncePod")
	lab.remove(first)
	lab.expect(lab.AwaitPod(t, second, harness.Ready), "cat /data/note", "mine")
}

func TestVolumeMultiNodeAccessIsRefused(t *testing.T) {
	lab := sharedVolumeLab(t)
	const valid = "single-node-single-writer"
	lab.volume("create data --access-mode multi-node-multi-writer").Fails(t, "multi-node-multi-writer", valid)
	for name, mode := range map[string]corev1.PersistentVolumeAccessMode{"writers": corev1.ReadWriteMany, "readers": corev1.ReadOnlyMany} {
		lab.claim(name, "standard", "1Mi", mode)
		lab.awaitEvent(name, string(mode)+" is refused")
		lab.awaitEvent(name, valid)
	}
	lab.Apply(lab.namespace, `{apiVersion: raftup.dev/v1, kind: HostVolume, metadata: {name: data}, spec: {accessModes: [multi-node-reader-only]}}`).Fails(t, valid)
}

func TestVolumeAgentsKeepToTheirOwnNode(t *testing.T) {
	lab := sharedVolumeLab(t)
	hv := lab.create("data --node worker-1")
	as := func(node string, args ...string) harness.Result {
		return lab.kubectl(append(args, "--dry-run=server", "--as=raftup:agent:"+node, "--as-group=raftup:agents")...)
	}
	report := []string{"patch", "hostvolume", "data", "--subresource=status", "--type=merge", "-p", `{"status": {"used": "1"}}`}
	as("worker-1", report...).OK(t)
	as("worker-2", report...).Fails(t, "its own node's volumes")
	as("worker-1", "label", "node", "worker-1", "plugins.raftup.dev/new=1").OK(t)
	as("worker-2", "label", "node", "worker-1", "plugins.raftup.dev/new=1").Fails(t, "its own node's volume plugins")
	as("worker-1", "label", "node", "worker-1", "raftup.dev/pool=other").Fails(t, "its own node's volume plugins")
	as("worker-1", "delete", "persistentvolume", hv.Status.PersistentVolumeName).Fails(t, "released volumes")
}
