package e2e

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// worker-1 always counts its disk as full, so its kubelet keeps collecting every image that it may.
const pressedCluster = `apiVersion: raftup.dev/v1
kind: Cluster
nodes:
  worker-1:
    kubeletArgs:
    - --eviction-hard=imagefs.available<99.9%,nodefs.available<99.9%
    - --minimum-image-ttl-duration=1ns
`

func TestLongLoadedImageOutlastsRestartsAndCollection(t *testing.T) {
	t.Parallel()
	const lasting = "docker.io/library/lasting:latest"
	c := harness.Create(t, "--config", imageFile(t, "cluster.yaml", []byte(pressedCluster)))
	namespace := c.Namespace(t)
	c.Raftup("load-image", markedArchive(t, lasting, "lasting")).OK(t)
	// A pull rewrites an image's labels, which hold its pin. Hello has none, so its going shows a collection.
	awaitKept := pullUnderPressure(t, c, lasting, image.Hello)

	c.Raftup("node", "add").OK(t)
	never := imageUse{lasting, corev1.PullNever, "lasting"}
	expectImages(t, c, podUsing(namespace, "worker-2", never))
	awaitKept(lasting, image.Pause)

	c.Shell("worker-2", "mount -t tmpfs -o size=4k,nr_inodes=1 full "+nodefs.StateDir+"/containerd/io.containerd.content.v1.content/ingest").OK(t)
	harness.Kill(t, c.Folder.Node("worker-1").Program(nodefs.Agent))
	harness.Kill(t, c.Folder.Keeper())
	failed := c.Raftup("load-image", markedArchive(t, "late:1", "late"))
	failed.Fails(t, "worker-2:", "no space left")
	if harness.Contains(failed.Stderr, "control-plane:") == nil || harness.Contains(failed.Stderr, "worker-1:") == nil {
		t.Errorf("a healthy node is blamed: %s", failed)
	}

	c.Raftup("stop").OK(t)
	c.Raftup("load-image", markedArchive(t, "stopped:1", "stopped")).Fails(t, "raftup start")
	c.Raftup("start").OK(t)
	awaitKept = pullUnderPressure(t, c, image.Hello)
	expectImages(t, c, podUsing(namespace, "control-plane", never), podUsing(namespace, "worker-2", never, imageUse{"late:1", corev1.PullNever, "late"}))
	awaitKept("docker.io/library/late:1", lasting, image.Pause)
}

// pullUnderPressure pulls on worker-1 as its kubelet would, if it still admitted pods.
func pullUnderPressure(t *testing.T, c *harness.Cluster, names ...string) (awaitKept func(names ...string)) {
	t.Helper()
	pid, err := c.Folder.Sandbox("worker-1").PID()
	harness.Must(t, err)
	conn, err := grpc.NewClient(fmt.Sprintf("unix:///proc/%d/root%s", pid, nodefs.UsualContainerdSocket), grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	images := cri.NewImageServiceClient(conn)
	for _, name := range names {
		_, err := images.PullImage(t.Context(), &cri.PullImageRequest{Image: &cri.ImageSpec{Image: name}})
		harness.Must(t, err)
	}
	return func(want ...string) {
		t.Helper()
		harness.Eventually(t, "collection to leave just the pinned images", func() error {
			listed, err := images.ListImages(t.Context(), new(cri.ListImagesRequest))
			var left []string
			for _, held := range listed.GetImages() {
				left = append(left, held.RepoTags...)
			}
			if slices.Sort(left); err == nil && !slices.Equal(left, slices.Sorted(slices.Values(want))) {
				return fmt.Errorf("left %v, want %v", left, want)
			}
			return err
		})
	}
}
