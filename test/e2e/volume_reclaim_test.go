package e2e

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

func TestVolumeInUseCannotBeDeleted(t *testing.T) {
	lab := sharedVolumeLab(t)
	hv := lab.create("data --node worker-2")
	pod := lab.run("user", "data")
	if pod.Spec.NodeName != "worker-2" {
		t.Errorf("the pod is on %s", pod.Spec.NodeName)
	}
	lab.await("data", func(hv *v1.HostVolume) bool { return len(hv.Status.Claimants) > 0 })
	lab.volume("delete data").Fails(t, "in use", "user")
	lab.volume("delete data --force").Fails(t, "in use")
	lab.kubectl("delete", "hostvolume", "data").Fails(t, "in use")
	lab.remove(pod)
	harness.Must(t, harness.Contains(lab.volume("delete data").OK(t), "and its data"))
	lab.awaitErased(hv)
	lab.kubectl("get", "persistentvolumeclaim", "data").Fails(t, "not found")
}

func TestVolumesOfAStatefulSetAndOfAnEphemeralClaim(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.kubectl("apply", "-f", filepath.Join(harness.Root(), "examples/volume-statefulset.yaml")).OK(t)
	pod := lab.pod("job", "", "")
	template := lab.claim("model", "standard", "1Mi", corev1.ReadWriteOnce).Spec
	template.StorageClassName = nil // The default class.
	pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: template},
	}}
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
	lab.Exec(lab.RunPod(t, pod), "touch /data/file").OK(t)
	scratch := lab.awaitReason("job-data", volume.ReasonReady)
	lab.remove(pod)
	lab.awaitErased(scratch)

	lab.kubectl("rollout", "status", "statefulset/store", "--timeout=2m").OK(t)
	volumes := []*v1.HostVolume{lab.awaitReason("data-store-0", volume.ReasonReady), lab.awaitReason("data-store-1", volume.ReasonReady)}
	lab.Kubectl("delete", "namespace", lab.namespace, "--wait=false").OK(t)
	for _, hv := range volumes {
		lab.awaitErased(hv)
	}
}

func TestVolumeWithRetainOutlivesItsClaim(t *testing.T) {
	lab := sharedVolumeLab(t)
	class := lab.class(storagev1.StorageClass{VolumeBindingMode: new(storagev1.VolumeBindingImmediate)})
	claim := lab.claim("data", class, "1Mi", corev1.ReadWriteOnce)
	hv := lab.awaitReason("data", volume.ReasonReady)
	pv := hv.Status.PersistentVolumeName
	harness.Must(t, os.WriteFile(lab.Folder.Node(hv.Status.NodeName).Path(hv.Status.Path+"/note"), []byte("kept"), 0o644))
	setPolicy := func(policy string) {
		lab.Kubectl("patch", "persistentvolume", pv, "-p", `{"spec": {"persistentVolumeReclaimPolicy": "`+policy+`"}}`).OK(t)
	}
	setPolicy("Retain")
	lab.remove(claim)
	lab.await("data", func(hv *v1.HostVolume) bool { return hv.Spec.ReclaimPolicy == v1.ReclaimRetain })
	harness.Must(t, harness.Contains(lab.volume("delete data").OK(t), "Its policy is Retain"))

	// The usual way to use a retained volume again.
	lab.Kubectl("patch", "persistentvolume", pv, "-p", `{"spec": {"claimRef": null}}`).OK(t)
	claim = lab.claim("again", class, "1Mi", corev1.ReadWriteOnce, func(claim *corev1.PersistentVolumeClaim) { claim.Spec.VolumeName = pv })
	pod := lab.run("reader", "again")
	lab.expect(pod, "cat /data/note", "kept")
	setPolicy("Delete")
	lab.remove(pod, claim)
	lab.awaitErased(hv)

	hv = lab.create("other --retain")
	lab.volume("delete other --erase").OK(t)
	lab.awaitErased(hv)
}

func TestVolumeRegisteredPathIsNeverTouched(t *testing.T) {
	lab := sharedVolumeLab(t)
	folder := "/srv/raftup/" + lab.namespace
	lab.Shell("worker-1", "mkdir -p "+folder+" && cd "+folder+" && echo mine > note && ln -s /var/lib link").OK(t)
	for _, path := range []string{"/etc", folder + "/link"} {
		lab.volume("register other --node worker-1 --path %s", path).Fails(t, "outside the folders that this node allows")
	}
	lab.volume("register data --node worker-1 --path %s", folder).OK(t)
	pod := lab.run("reader", "data")
	lab.expect(pod, "cat /data/note", "mine")
	lab.remove(pod)
	harness.Must(t, harness.Contains(lab.volume("delete data").OK(t), "untouched"))
	harness.Must(t, harness.Contains(lab.Shell("worker-1", "cat "+folder+"/note").OK(t), "mine"))
}
