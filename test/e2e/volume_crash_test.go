package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// processes is a script that prints the IDs of a node's processes whose arguments match a pattern.
func (l *volumeLab) processes(pattern string) string {
	return `grep -laP '` + pattern + `' /proc/[0-9]*/cmdline 2>/dev/null | cut -d/ -f3`
}

func (l *volumeLab) killAgentAndOperator(node string) {
	l.t.Helper()
	l.Shell(node, "kill -KILL $("+l.processes(`^\S*raftup\x00operator\x00run`)+")").OK(l.t)
	harness.Kill(l.t, l.Folder.Node(node).Program(nodefs.Agent))
}

func TestLongVolumesSurviveKilledAgentAndOperator(t *testing.T) {
	t.Parallel()
	const node = "control-plane"
	lab := newVolumeLab(t, harness.Create(t))
	lab.install(node, "gated", gatedVolumePlugin)
	// The claim is ReadWriteOnce, so only the driver stands between two pods.
	lab.create("solo")
	lab.kubectl("patch", "hostvolume", "solo", "--type=merge", "-p", `{"spec": {"accessModes": ["single-node-single-writer"]}}`).OK(t)
	doomed := []*v1.HostVolume{lab.create("doomed --plugin gated --parameter do=hang"), lab.create("doomed-image --plugin ext4 --size 16Mi")}
	first := lab.run("first", "solo")
	lab.Exec(first, "echo kept > /data/note").OK(t)

	gate := lab.onNode(node, "gate")
	harness.Must(t, os.WriteFile(gate, nil, 0o644))
	lab.applyHanging("new")
	harness.Must(t, lab.api.Delete(t.Context(), doomed[0]))
	lab.awaitFile(lab.onNode(node, "began-create-new"))
	lab.awaitFile(lab.onNode(node, "began-delete-doomed"))
	harness.Must(t, errors.Join(os.Remove(gate), lab.api.Delete(t.Context(), doomed[1])))
	// These are caught at whatever step each has reached.
	const burst = 8
	for i := range burst {
		harness.Must(t, lab.api.Create(t.Context(), &v1.HostVolume{
			ObjectMeta: metav1.ObjectMeta{Namespace: lab.namespace, Name: fmt.Sprint("burst-", i)},
			Spec:       v1.HostVolumeSpec{Plugin: "ext4", Capacity: v1.Capacity{Min: volume.Quantity(16 << 20)}},
		}))
	}
	lab.killAgentAndOperator(node)

	second := lab.CreatePod(t, lab.pod("second", node, "solo"))
	lab.awaitEvent("second", "pod first has it")
	lab.remove(first)
	lab.expect(lab.AwaitPod(t, second, harness.Ready), "cat /data/note", "kept")

	for _, hv := range doomed {
		lab.awaitErased(hv)
	}
	lab.kubectl("wait", "hostvolumes", "--all", "--for=condition=Ready", "--timeout=2m").OK(t)
	lab.kubectl("wait", "persistentvolumeclaims", "--all", "--for=jsonpath={.status.phase}=Bound", "--timeout=2m").OK(t)
	data, _ := os.ReadDir(lab.onNode(node, "volumes"))
	if pvs := strings.Fields(lab.Kubectl("get", "persistentvolumes", "-o", "name").OK(t)); len(data) != burst+2 || len(pvs) != burst+2 {
		t.Errorf("%d volumes have the data %v and the PersistentVolumes %v", burst+2, data, pvs)
	}
	if strays := lab.Shell(node, lab.processes(`^sleep\x004321`)).OK(t); strays != "" {
		t.Errorf("the plugin's processes %s still run", strays)
	}

	lab.Kubectl("scale", "deployment/raftup-operator", "--namespace=raftup-system", "--replicas=0").OK(t)
	lab.Kubectl("wait", "pods", "--all", "--namespace=raftup-system", "--for=delete", "--timeout=2m", "--selector=app.kubernetes.io/name=raftup-operator").OK(t)
	lab.Exec(lab.run("without-operator", "burst-0"), "touch /data/file").OK(t)
}

// awaitNoLoopDevice waits until no loop device of the machine has the file of one of the volumes.
func awaitNoLoopDevice(t *testing.T, volumes ...*v1.HostVolume) {
	t.Helper()
	harness.Eventually(t, "the loop devices to be free", func() error {
		devices, err := filepath.Glob("/sys/block/loop*/loop/backing_file")
		for _, device := range devices {
			file, _ := os.ReadFile(device) // It may have just gone.
			for _, hv := range volumes {
				if strings.Contains(string(file), string(hv.UID)) {
					return fmt.Errorf("%s is %s", device, file)
				}
			}
		}
		return err
	})
}

func TestLongVolumesAcrossTheLifeOfTheirNode(t *testing.T) {
	t.Parallel()
	lab := newVolumeLab(t, harness.Create(t, "--workers", "1"))
	folder, image := lab.create("folder"), lab.create("image --plugin ext4 --size 16Mi")
	device := lab.create("device --plugin ext4 --size 1Mi --attachment-mode block-device")
	files := map[*corev1.Pod]string{
		lab.CreatePod(t, lab.pod("folder", "", "folder")):  "/data/note",
		lab.CreatePod(t, lab.pod("image", "", "image")):    "/data/note",
		lab.CreatePod(t, lab.blockPod("device", "device")): "/dev/data",
	}
	for pod, file := range files {
		lab.Exec(lab.AwaitPod(t, pod, harness.Ready), "echo kept > "+file).OK(t)
	}

	lab.Raftup("stop").OK(t)
	awaitNoLoopDevice(t, image, device)
	lab.Raftup("start").OK(t)
	for pod, file := range files {
		lab.AwaitOutput(t, pod, "head -c 4 "+file, "kept")
	}

	lab.Raftup("node", "remove", "worker-1").Fails(t, lab.namespace+"/image", "--force")
	lab.Raftup("node", "stop", "worker-1").OK(t)
	lab.awaitReason("folder", volume.ReasonNodeNotReady)
	lab.volume("delete folder").Fails(t, "not ready", "--force")
	lab.awaitFile(lab.Folder.Node("worker-1").Path(folder.Status.Path + "/note"))

	lab.Raftup("node", "remove", "worker-1", "--force").OK(t)
	lab.awaitReason("folder", volume.ReasonLost)
	harness.Must(t, harness.Contains(lab.volume("list").OK(t), "unavailable (lost)"))
	lab.volume("delete folder").Fails(t, "has been removed", "--force")
	lab.volume("delete folder --force").OK(t)
	harness.Must(t, lab.api.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(lab.namespace), client.GracePeriodSeconds(0)))
	lab.kubectl("delete", "persistentvolumeclaim", "device").OK(t)
	lab.awaitGone(folder, volumePV(folder), device, volumePV(device))

	// A new node with the old name does not pass for the old one.
	lab.Raftup("node", "add").OK(t)
	lab.await("image", func(hv *v1.HostVolume) bool {
		return strings.Contains(volume.Condition(hv, volume.Ready).Message, "was replaced")
	})
	waiting := lab.CreatePod(t, lab.pod("waiting", "worker-1", "image"))
	lab.volume("delete image").Fails(t, "in use", "waiting")
	lab.remove(waiting)
	lab.volume("delete image").OK(t)
	lab.create("last")
	deleted := lab.Raftup("delete")
	harness.Must(t, errors.Join(deleted.Err(), harness.Contains(deleted.Stdout+deleted.Stderr, lab.namespace+"/last")))
	awaitNoLoopDevice(t, image, device)
}
