package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// volumeLab is a namespace in which to try volumes.
type volumeLab struct {
	*harness.Cluster
	t         *testing.T
	api       client.Client
	namespace string
}

func newVolumeLab(t *testing.T, cluster *harness.Cluster) *volumeLab {
	api, err := volume.NewClient(cluster.REST)
	harness.Must(t, err)
	lab := &volumeLab{Cluster: cluster, t: t, api: api, namespace: cluster.Namespace(t)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(lab.kubectl("get", "hostvolumes,persistentvolumeclaims", "-o", "yaml"))
		}
	})
	return lab
}

func sharedVolumeLab(t *testing.T) *volumeLab {
	t.Parallel()
	return newVolumeLab(t, harness.Shared(t))
}

// volume runs `raftup volume`. The arguments are split at spaces.
func (l *volumeLab) volume(format string, args ...any) harness.Result {
	return l.Raftup(append([]string{"volume", "--namespace", l.namespace}, strings.Fields(fmt.Sprintf(format, args...))...)...)
}

func (l *volumeLab) kubectl(args ...string) harness.Result {
	return l.Kubectl(append([]string{"--namespace", l.namespace}, args...)...)
}

func (l *volumeLab) create(format string, args ...any) *v1.HostVolume {
	l.t.Helper()
	return harness.DecodeJSON[*v1.HostVolume](l.t, l.volume("create -o json "+format, args...))
}

func (l *volumeLab) claim(name, class, size string, mode corev1.PersistentVolumeAccessMode, changes ...func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolumeClaim {
	l.t.Helper()
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{mode},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
		},
	}
	for _, change := range changes {
		change(claim)
	}
	harness.Must(l.t, l.api.Create(l.t.Context(), claim))
	return claim
}

// class makes a class with the namespace's name.
func (l *volumeLab) class(class storagev1.StorageClass) string {
	l.t.Helper()
	class.Name, class.Provisioner = l.namespace, volume.Driver
	class.VolumeBindingMode = cmp.Or(class.VolumeBindingMode, new(storagev1.VolumeBindingWaitForFirstConsumer))
	harness.Must(l.t, l.api.Create(l.t.Context(), &class))
	l.t.Cleanup(func() { l.Kubectl("delete", "storageclass", class.Name).OK(l.t) })
	return class.Name
}

// pod describes a pod with a claim at /data. With a node, it bypasses the scheduler.
func (l *volumeLab) pod(name, node, claim string) *corev1.Pod {
	pod := harness.Pod(l.namespace, name, node, harness.Idle)
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	return pod
}

// blockPod has the claim as the device /dev/data.
func (l *volumeLab) blockPod(name, claim string) *corev1.Pod {
	pod := l.pod(name, "", claim)
	pod.Spec.Containers[0].VolumeMounts = nil
	pod.Spec.Containers[0].VolumeDevices = []corev1.VolumeDevice{{Name: "data", DevicePath: "/dev/data"}}
	return pod
}

func (l *volumeLab) run(name, claim string) *corev1.Pod {
	l.t.Helper()
	return l.RunPod(l.t, l.pod(name, "", claim))
}

func (l *volumeLab) expect(pod *corev1.Pod, script, want string) {
	l.t.Helper()
	harness.Must(l.t, harness.Contains(l.Exec(pod, script).OK(l.t), want))
}

func (l *volumeLab) remove(objects ...client.Object) {
	l.t.Helper()
	for _, object := range objects {
		harness.Must(l.t, l.api.Delete(l.t.Context(), object))
	}
	l.awaitGone(objects...)
}

func (l *volumeLab) awaitGone(objects ...client.Object) {
	l.t.Helper()
	for _, object := range objects {
		harness.Eventually(l.t, fmt.Sprintf("%T %s to go", object, object.GetName()), func() error {
			err := l.api.Get(l.t.Context(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
			if err == nil {
				return errors.New("it is still there")
			}
			return client.IgnoreNotFound(err)
		})
	}
}

// await returns the volume with the given name or claim, once it passes check.
func (l *volumeLab) await(name string, check func(*v1.HostVolume) bool) (found *v1.HostVolume) {
	l.t.Helper()
	harness.Eventually(l.t, "volume "+name, func() error {
		var volumes v1.HostVolumeList
		err := l.api.List(l.t.Context(), &volumes, client.InNamespace(l.namespace))
		for _, hv := range volumes.Items {
			if volume.ClaimName(&hv) == name && check(&hv) {
				found = &hv
				return nil
			}
		}
		return cmp.Or(err, errors.New("it is not as wanted"))
	})
	return found
}

func (l *volumeLab) awaitReason(name, reason string) *v1.HostVolume {
	l.t.Helper()
	return l.await(name, func(hv *v1.HostVolume) bool { return volume.Condition(hv, volume.Ready).Reason == reason })
}

func (l *volumeLab) awaitEvent(name, text string) {
	l.t.Helper()
	harness.Eventually(l.t, "an event on "+name, func() error {
		events, err := l.Client.CoreV1().Events(l.namespace).List(l.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		if err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			messages = append(messages, event.Message)
		}
		return harness.Contains(strings.Join(messages, "\n"), text)
	})
}

// onNode returns where the host sees a path in a node's state folder.
func (l *volumeLab) onNode(node, path string) string {
	return l.Folder.Node(node).Path(filepath.Join(nodefs.StateDir, path))
}

func (l *volumeLab) install(node, plugin, script string) {
	l.t.Helper()
	l.Shell(node, "mkdir -p "+nodefs.StateDir+"/volume-plugins").OK(l.t)
	harness.Must(l.t, os.WriteFile(l.onNode(node, "volume-plugins/"+plugin), []byte(script), 0o755))
	l.Kubectl("wait", "node", node, "--timeout=2m", "--for=jsonpath={.metadata.labels.plugins\\.raftup\\.dev/"+plugin+"}").OK(l.t)
}

func volumePV(hv *v1.HostVolume) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: volume.PersistentVolumeName(string(hv.UID))}}
}

// awaitErased waits until nothing is left of a volume, in the API or on its node.
func (l *volumeLab) awaitErased(hv *v1.HostVolume) {
	l.t.Helper()
	l.awaitGone(hv, volumePV(hv))
	harness.Eventually(l.t, "the node to be rid of "+hv.Name, func() error {
		left, err := filepath.Glob(l.onNode(hv.Status.NodeName, "volume*/"+string(hv.UID)+"*"))
		if len(left) > 0 {
			return fmt.Errorf("it has %s", left)
		}
		return err
	})
}
