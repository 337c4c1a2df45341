package addon

import (
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// systemPod runs a program of the node's own executable, without privileges.
// It stays on the control plane, so stopping or removing a worker never takes it down.
func systemPod(account string, container corev1.Container, volumes ...corev1.Volume) corev1.PodSpec {
	const binVolume = "raftup"
	container.Image = image.Pause
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: binVolume, MountPath: nodefs.BinDir, ReadOnly: true})
	container.SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		ReadOnlyRootFilesystem:   new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	return corev1.PodSpec{
		ServiceAccountName: account,
		PriorityClassName:  "system-cluster-critical",
		NodeSelector:       map[string]string{spec.RoleLabel(spec.ControlPlane): ""},
		Tolerations:        []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}},
		Containers:         []corev1.Container{container},
		Volumes: append(volumes, corev1.Volume{Name: binVolume, VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: nodefs.BinDir, Type: new(corev1.HostPathDirectory)},
		}}),
	}
}
