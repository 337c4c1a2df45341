package soak

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// The store is a pod that keeps numbered records on one volume of each kind.
const (
	storeNode     = "worker-1"
	storeNodePort = 30080
	storePort     = 18080
	recordSize    = 4096
)

// storeFiles has each volume's file, or device, in the pod.
var storeFiles = []string{"/folder/records", "/sized/records", "/dev/block"}

// storeScript answers /cgi-bin/put/FILE?N only when record N is on disk, and /cgi-bin/get/FILE?N with the first N records.
var storeScript = fmt.Sprintf(`mkdir -p /tmp/www/cgi-bin && cd /tmp/www/cgi-bin && echo here > ../index.html
cat > put <<'END'
#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n'
echo "$QUERY_STRING" | dd of="$PATH_INFO" bs=%[1]d seek="$QUERY_STRING" conv=sync,notrunc,fsync 2>&1 && echo stored
END
cat > get <<'END'
#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n'
dd if="$PATH_INFO" bs=%[1]d count="$QUERY_STRING" 2>/dev/null && echo end
END
chmod +x put get
trap exit TERM
httpd -f -p 80 -h /tmp/www & wait`, recordSize)

func claimSpec(class string, mode corev1.PersistentVolumeMode) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class, VolumeMode: &mode, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("128Mi")}},
	}
}

// scheduledPod describes a pod that the scheduler must put on a node.
func scheduledPod(name, node, script string) *corev1.Pod {
	pod := harness.Pod(metav1.NamespaceDefault, name, "", script)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	return pod
}

// startStore returns when the store is ready on a node, as the pod store-0.
func startStore(t *testing.T, c *harness.Cluster, node string) {
	t.Helper()
	c.LoadBusybox(t)
	pod := scheduledPod("store", node, storeScript)
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "folder", MountPath: "/folder"}, {Name: "sized", MountPath: "/sized"}}
	pod.Spec.Containers[0].VolumeDevices = []corev1.VolumeDevice{{Name: "block", DevicePath: "/dev/block"}}
	_, err := c.Client.AppsV1().StatefulSets(pod.Namespace).Create(t.Context(), &appsv1.StatefulSet{
		ObjectMeta: pod.ObjectMeta,
		Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{
				{ObjectMeta: metav1.ObjectMeta{Name: "folder"}, Spec: claimSpec(volume.ClassStandard, corev1.PersistentVolumeFilesystem)},
				{ObjectMeta: metav1.ObjectMeta{Name: "sized"}, Spec: claimSpec(volume.ClassSized, corev1.PersistentVolumeFilesystem)},
				{ObjectMeta: metav1.ObjectMeta{Name: "block"}, Spec: claimSpec(volume.ClassSized, corev1.PersistentVolumeBlock)},
			},
		},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	pod.Name = "store-0"
	c.AwaitPod(t, pod, harness.Ready)
}
