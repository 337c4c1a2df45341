package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/harness"
)

var busyboxLayer = sync.OnceValues(func() ([]byte, error) {
	image, err := harness.BusyboxImage()
	if err != nil {
		return nil, err
	}
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	content, err := layers[0].Uncompressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
})

// markedImage is busybox with a text in /mark, by which a pod tells which image it got.
func markedImage(t *testing.T, mark string) imagetest.Image {
	t.Helper()
	base, err := busyboxLayer()
	harness.Must(t, err)
	return imagetest.FromLayers(runtime.GOARCH, base, imagetest.Files{"mark": []byte(mark)}.Tar())
}

func imageFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	harness.Must(t, os.WriteFile(path, content, 0o644))
	return path
}

func markedArchive(t *testing.T, name, mark string) string {
	t.Helper()
	return imageFile(t, "image.tar", imagetest.DockerLayout(markedImage(t, mark).Named(name)).Tar())
}

// skopeoCopy writes a marked image to a destination in skopeo's syntax.
func skopeoCopy(t *testing.T, mark, destination string, flags ...string) {
	t.Helper()
	source := "docker-archive:" + markedArchive(t, "source:1", mark)
	harness.Run(exec.Command("skopeo", slices.Concat([]string{"--insecure-policy", "copy", "--quiet"}, flags, []string{source, destination})...)).OK(t)
}

// imageUse is a container that checks its image's mark.
type imageUse struct {
	image  string
	policy corev1.PullPolicy
	mark   string
}

func podUsing(namespace, node string, uses ...imageUse) *corev1.Pod {
	pod := harness.Pod(namespace, "", node, "")
	pod.GenerateName, pod.Spec.RestartPolicy, pod.Spec.Containers = "image-", corev1.RestartPolicyNever, nil
	for i, use := range uses {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name: fmt.Sprint("use-", i), Image: use.image, ImagePullPolicy: use.policy,
			Command: []string{"/bin/grep", "-qxF", use.mark, "/mark"},
		})
	}
	return pod
}

// expectImages runs the pods side by side, and ends the test unless each found its marks.
func expectImages(t *testing.T, c *harness.Cluster, pods ...*corev1.Pod) {
	t.Helper()
	for i, pod := range pods {
		pods[i] = c.CreatePod(t, pod)
	}
	for _, pod := range pods {
		if ended := c.AwaitPod(t, pod, harness.Ended); ended.Status.Phase != corev1.PodSucceeded {
			t.Fatalf("a container on %s has the wrong image: %s", pod.Spec.NodeName, &ended.Status)
		}
	}
}

// expectNoImage ends the test unless the pod's only container waits for the given reason.
func expectNoImage(t *testing.T, c *harness.Cluster, pod *corev1.Pod, reason string) {
	t.Helper()
	pod = c.AwaitPod(t, c.CreatePod(t, pod), func(pod *corev1.Pod) bool {
		return harness.Ended(pod) || slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.State.Waiting != nil && strings.Contains(status.State.Waiting.Reason+status.State.Waiting.Message, reason)
		})
	})
	if harness.Ended(pod) {
		t.Fatalf("%s ran on %s", pod.Spec.Containers[0].Image, pod.Spec.NodeName)
	}
}
