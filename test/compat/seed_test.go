package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// What a seeded cluster holds. The recordings hold it too, so it cannot change.
const (
	seededName  = "seeded"
	seededNode  = "worker-1"
	loadedImage = "raftup.test/loaded:1"
	marker      = "kept by an earlier raftup"
	// markerStat is the mode, owner and group of the marker in each volume.
	markerStat = "640 1234 5678"
)

var seededVolumes = []string{"mkdir", "ext4", "registered"}

// seededConfig sets as much as it can, since an empty field is not stored.
const seededConfig = `
apiVersion: raftup.dev/v1
kind: Cluster
network: {dnsSearch: [corp.test]}
registries: {mirrored.test: {mirrors: ["http://localhost:1"]}}
kubernetes: {apiServerArgs: [--event-ttl=2h]}
`

// seeded is a cluster, and the executable that made it.
type seeded struct {
	*harness.Cluster
	maker raftup
}

func (s seeded) run(args ...string) harness.Result { return s.maker.run(s.Command(args...)) }

// seed makes a cluster with a loaded image, a Secret, each kind of volume, and the history of a pod that is gone.
func seed(t *testing.T, maker raftup) seeded {
	create := harness.Command("create", "--name", seededName, "--config", "-", "--workers", "1", "--monitor", "--cpus", "2", "--memory", "4Gi",
		"--port", harness.FreePort(t)+":30080", "--host-port", "5000", "--mount", "/usr/share:/shared:ro")
	create.Stdin = strings.NewReader(seededConfig)
	t.Cleanup(func() { harness.Raftup("delete", "--name", seededName).OK(t) })
	maker.run(create).OK(t)
	s := seeded{harness.Attach(t, seededName), maker}

	archive := filepath.Join(t.TempDir(), "image.tar")
	harness.Must(t, os.WriteFile(archive, imagetest.Layout(markerImage().Named(loadedImage)).Tar(), 0o600))
	s.run("load-image", archive).OK(t)
	s.run("kubectl", "create", "secret", "generic", "kept", "--from-literal=marker="+marker).OK(t)
	s.run("kubectl", "run", "failed", "--image", image.Hello, "--restart=Never", "--", "no-such-command").OK(t)
	s.run("volume", "create", "mkdir", "--node", seededNode, "--parameter", "mode=0755").OK(t)
	s.run("volume", "create", "ext4", "--node", seededNode, "--plugin", "ext4", "--size", "16MiB").OK(t)
	s.run("node", "shell", seededNode, "--", "mkdir", "-p", "/srv/raftup/registered").OK(t)
	s.run("volume", "register", "registered", "--node", seededNode, "--path", "/srv/raftup/registered").OK(t)

	resident := mountingPod("resident")
	resident.Spec.Containers[0].Image, resident.Spec.Containers[0].Command = image.Hello, nil
	resident = s.RunPod(t, resident)
	s.run("node", "shell", seededNode, "--", "sh", "-ec", fmt.Sprintf(`for file in %s/pods/%s/volumes/kubernetes.io~csi/*/mount; do
		file=$file/marker; printf '%s' >$file; chown 1234:5678 $file; chmod 640 $file; done`, nodefs.KubeletDir, resident.UID, marker)).OK(t)

	harness.Eventually(t, "the failure in the history", func() error { return knowsFailure(s.run("why", "pod", "default/failed")) })
	s.run("kubectl", "delete", "pod", "failed").OK(t)
	return s
}

func markerImage() imagetest.Image { return imagetest.New(imagetest.Files{"marker": []byte(marker)}) }

func knowsFailure(why harness.Result) error { return harness.Contains(why.Stdout+why.Stderr, "code 1") }

// mountingPod has the volumes, the Secret and the loaded image under /kept.
func mountingPod(name string) *corev1.Pod {
	pod := harness.Pod("default", name, seededNode, harness.Idle)
	pod.Spec.Volumes = []corev1.Volume{
		{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "kept"}}},
		{Name: "image", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: loadedImage, PullPolicy: corev1.PullIfNotPresent}}},
	}
	for _, claim := range seededVolumes {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
	for _, volume := range pod.Spec.Volumes {
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/kept/" + volume.Name})
	}
	return pod
}
