package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

func (l *volumeLab) awaitClaimSize(name, size string) {
	l.t.Helper()
	l.kubectl("wait", "persistentvolumeclaim", name, "--timeout=2m", "--for=jsonpath={.status.capacity.storage}="+size).OK(l.t)
}

func TestVolumeIsFullAtItsSizeAndGrowsAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	claim := lab.claim("data", "sized", "16Mi", corev1.ReadWriteOnce)
	pod := lab.run("first", "data")
	const fill = "dd if=/dev/zero of=/data/big bs=1M count=17"
	lab.Exec(pod, "echo kept > /data/note; "+fill).Fails(t, "No space left on device")
	harness.Eventually(t, "the kubelet's volume metrics", func() error {
		metrics, err := lab.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", pod.Spec.NodeName, "proxy/metrics").DoRaw(t.Context())
		series := fmt.Sprintf(`kubelet_volume_stats_capacity_bytes{namespace=%q,persistentvolumeclaim="data"} 1.`, lab.namespace)
		if err == nil && !strings.Contains(string(metrics), series) {
			return fmt.Errorf("there is no %s", series)
		}
		return err
	})

	lab.kubectl("patch", "persistentvolumeclaim", "data", "-p", `{"spec": {"resources": {"requests": {"storage": "64Mi"}}}}`).OK(t)
	hv := lab.await("data", func(hv *v1.HostVolume) bool {
		return volume.Bytes(hv.Status.Capacity) == 64<<20 || volume.Condition(hv, volume.Resized).Reason == volume.ReasonWaitsForMount
	})
	if volume.Bytes(hv.Status.Capacity) < 64<<20 {
		lab.awaitEvent("data", "will at its next mount")
		lab.remove(pod)
		pod = lab.run("second", "data")
	}
	lab.expect(pod, fill+" && cat /data/note", "kept")
	lab.awaitClaimSize("data", "64Mi")

	lab.volume("resize data --size 32Mi").Fails(t, "never shrinks")
	lab.volume("resize data --size 1PiB").Fails(t, "free and not promised")
	lab.remove(pod, claim)
	lab.awaitErased(hv)
}

func TestVolumeAsBlockDeviceAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	block := func(claim *corev1.PersistentVolumeClaim) { claim.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }
	lab.claim("folder", "standard", "1Mi", corev1.ReadWriteOnce, block)
	lab.claim("data", "sized", "1Mi", corev1.ReadWriteOnce, block)
	pod := lab.RunPod(t, lab.blockPod("first", "data"))
	lab.awaitEvent("folder", "use the class sized")
	lab.Exec(pod, "dd if=/dev/zero of=/dev/data bs=1M count=2").Fails(t, "No space left on device")
	lab.Exec(pod, "echo raw > /dev/data").OK(t)

	hv := harness.DecodeJSON[*v1.HostVolume](t, lab.volume("resize data --size 2MiB -o json"))
	lab.expect(pod, "blockdev --getsize64 /dev/data", "2097152")
	lab.awaitClaimSize("data", "2Mi")
	lab.remove(pod)
	pod = lab.RunPod(t, lab.blockPod("second", "data"))
	lab.expect(pod, "head -c 3 /dev/data", "raw")
	lab.remove(pod)
	lab.volume("delete data").OK(t)
	lab.awaitErased(hv)
}

func TestVolumeFromANomadSpecificationAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	file := filepath.Join(t.TempDir(), "volume.hcl")
	lab.volume("init %s", file).OK(t)
	first, again := lab.create("-f %s", file), lab.create("-f %s", file)
	if first.UID != again.UID || volume.Bytes(first.Status.Capacity) != 1<<30 {
		t.Errorf("got %+v, then %+v", first, again)
	}
	lab.expect(lab.run("reader", "database"), "stat -c '%a %u %g' /data", "750 1000 1000")
	lab.volume("create database").Fails(t, "already exists")
	lab.volume("create huge --plugin ext4 --size 1PiB").Fails(t, "worker-1, worker-2: only", "free and not promised")
	if volumes := harness.DecodeJSON[[]v1.HostVolume](t, lab.volume("list -o json")); len(volumes) != 1 {
		t.Errorf("a refused volume was left behind: %+v", volumes)
	}
}
