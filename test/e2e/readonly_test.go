package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/harness"
)

// TestHostFilesStayReadOnlyInPods reads the flags and writes nothing, since a write that worked would change this machine.
func TestHostFilesStayReadOnlyInPods(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	mounts := []struct{ hostPath, subPath, want string }{
		{"/usr", "", "ro"},
		{"/usr/bin", "", "ro"},
		{"/usr", "share", "ro"},
		{"/", "usr", "ro"},
		{"/opt/raftup/bin", "", "ro"},
		{"/var/tmp", "", "rw"},
	}
	pod := harness.Pod(c.Namespace(t), "reader", "", harness.Idle)
	container := &pod.Spec.Containers[0]
	for i, mount := range mounts {
		name := fmt.Sprint("host", i)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: mount.hostPath},
		}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name, SubPath: mount.subPath})
	}
	pod = c.RunPod(t, pod)
	for i, mount := range mounts {
		flag := c.Exec(pod, fmt.Sprintf(`awk '$5 == "/host%d" { print substr($6, 1, 2) }' /proc/self/mountinfo | tail -n 1`, i)).OK(t)
		if flag != mount.want {
			t.Errorf("%+v is mounted %q", mount, flag)
		}
	}
}
