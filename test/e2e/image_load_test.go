package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/layerfs"
	"raftup.dev/raftup/internal/workflow/images"
	"raftup.dev/raftup/test/harness"
)

func TestLoadImageTakesWhatRealToolsWrite(t *testing.T) {
	t.Parallel()
	c, dir := harness.Shared(t), t.TempDir()
	var uses []imageUse
	// use notes that the image NAME must end up with the mark NAME.
	use := func(name string) string {
		uses = append(uses, imageUse{name, corev1.PullNever, name})
		return name
	}
	at := func(name string) string { return filepath.Join(dir, name) }

	skopeoCopy(t, use("skopeo-docker:1"), "docker-archive:"+at("docker.tar")+":skopeo-docker:1")
	skopeoCopy(t, use("skopeo-oci:1"), "oci-archive:"+at("skopeo-oci.tar")+":1", "--dest-compress-format=zstd")
	skopeoCopy(t, use("example.test/layout:1"), "oci:"+at("layout")+":example.test/layout:1")
	skopeoCopy(t, use("skopeo-dir:latest"), "dir:"+at("skopeo-dir"))

	storage := fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", at("store"), at("run"))
	engine := fmt.Sprintf("[engine]\ntmp_dir = %q\nevents_logger = \"none\"\nlock_type = \"file\"\ncgroup_manager = \"cgroupfs\"\n[network]\nnetwork_config_dir = %q\n", at("tmp"), at("networks"))
	podmanEnv := []string{
		"CONTAINERS_STORAGE_CONF=" + imageFile(t, "storage.conf", []byte(storage)),
		"CONTAINERS_CONF=" + imageFile(t, "containers.conf", []byte(engine)),
	}
	run := func(program string, args ...string) {
		cmd := exec.Command(program, args...)
		cmd.Env = append(cmd.Environ(), podmanEnv...)
		harness.Run(cmd).OK(t)
	}
	var built []imagetest.Image
	for _, name := range []string{"localhost/podman-a:1", "localhost/podman-b:1", "localhost/podman-oci:1"} {
		built = append(built, markedImage(t, use(name)).Named(name))
	}
	built = append(built, markedImage(t, use("podman-store:1")).Named("localhost/podman-store:1"))
	run("podman", "load", "--input", imageFile(t, "built.tar", imagetest.DockerLayout(built...).Tar()))
	run("podman", "save", "--multi-image-archive", "--output", at("two.tar"), "podman-a:1", "podman-b:1")
	run("podman", "save", "--format", "oci-archive", "--output", at("podman-oci.tar"), "podman-oci:1")
	run("xz", "-0", at("two.tar"))
	run("bzip2", at("docker.tar"))
	run("gzip", at("podman-oci.tar"))

	load := c.Command("load-image", "-o", "json", "--node", "worker-1",
		at("docker.tar.bz2"), at("skopeo-oci.tar"), at("layout"), at("skopeo-dir"), at("two.tar.xz"), "podman-store:1", "-")
	piped, err := os.ReadFile(at("podman-oci.tar.gz"))
	harness.Must(t, err)
	load.Env, load.Stdin = append(load.Env, podmanEnv...), bytes.NewReader(piped)
	if loaded := harness.DecodeJSON[[]images.Loaded](t, harness.Run(load)); len(loaded) != len(uses) {
		t.Errorf("want %d images, got %v", len(uses), loaded)
	}
	namespace := c.Namespace(t)
	expectImages(t, c, podUsing(namespace, "worker-1", uses...))
	expectNoImage(t, c, podUsing(namespace, "worker-2", uses[0]), "ErrImageNeverPull")
}

func TestLoadedImageIsReplacedAndRemoved(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	underEveryPolicy := func(node, mark string) *corev1.Pod {
		return podUsing(namespace, node,
			imageUse{"rebuilt", corev1.PullNever, mark}, imageUse{"rebuilt", corev1.PullIfNotPresent, mark}, imageUse{"rebuilt", corev1.PullAlways, mark})
	}
	first := harness.DecodeJSON[[]images.Loaded](t, c.Raftup("load-image", "-o", "json", markedArchive(t, "rebuilt:latest", "first")))[0]
	expectImages(t, c, underEveryPolicy("control-plane", "first"), underEveryPolicy("worker-1", "first"),
		podUsing(namespace, "worker-2", imageUse{"rebuilt@" + first.Digest.String(), corev1.PullNever, "first"}))
	running := harness.Pod(namespace, "running", "worker-1", harness.Idle)
	running.Spec.Containers[0].Image = "rebuilt"
	running = c.RunPod(t, running)

	c.Raftup("load-image", markedArchive(t, "rebuilt:latest", "second")).OK(t)
	expectImages(t, c, underEveryPolicy("worker-1", "second"))
	if mark := c.Exec(running, "cat /mark").OK(t); mark != "first" {
		t.Errorf("the running container now sees %q", mark)
	}
	if _, err := os.Stat(filepath.Join(c.Folder.ImagesDir(), "blobs", first.ID.Encoded())); err == nil {
		t.Error("the cluster keeps the replaced image")
	}
	expectNoImage(t, c, podUsing(namespace, "worker-2", imageUse{"rebuilt@" + first.Digest.String(), corev1.PullNever, "first"}), "ErrImageNeverPull")

	c.Raftup("image", "remove", "rebuilt", "never-loaded").Fails(t, "never-loaded")
	harness.Must(t, harness.Contains(c.Raftup("image", "list").OK(t), "docker.io/library/rebuilt:latest"))
	c.Raftup("image", "remove", "rebuilt").OK(t)
	expectNoImage(t, c, podUsing(namespace, "worker-1", imageUse{"rebuilt", corev1.PullNever, "second"}), "ErrImageNeverPull")
}

func TestFailedLoadChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	c.Raftup("load-image", markedArchive(t, "kept:1", "good")).OK(t)
	mine := func() string {
		loaded := harness.DecodeJSON[[]images.Loaded](t, c.Raftup("image", "list", "-o", "json"))
		return fmt.Sprint(slices.DeleteFunc(loaded, func(i images.Loaded) bool { return !strings.Contains(i.Name, "/kept:") }))
	}
	before := mine()
	whole := imagetest.DockerLayout(markedImage(t, "bad").Named("kept:1")).Tar()
	c.Raftup("load-image", markedArchive(t, "kept:2", "good"), imageFile(t, "cut.tar", whole[:len(whole)/2])).Fails(t, "cut.tar", "cut off")
	c.Raftup("load-image", "--timeout", "1ns", imageFile(t, "late.tar", whole)).Fails(t, "out of time")
	c.Raftup("load-image", "missing.tar").Fails(t, "missing.tar", "no such file")
	c.Raftup("load-image", "--node", "worker-9", imageFile(t, "whole.tar", whole)).Fails(t, "worker-9")
	foreign := imageFile(t, "foreign.tar", imagetest.Layout(imagetest.For("s390x", imagetest.Files{"a": nil}).Named("foreign:1")).Tar())
	c.Raftup("load-image", foreign).Fails(t, "linux/s390x", "--platform")
	c.Raftup("load-image", "--platform", "linux/s390x", foreign).OK(t)
	// Its digests are right, so only unpacking shows that the layer is no archive.
	garbage := imagetest.FromLayers(runtime.GOARCH, bytes.Repeat([]byte("garbage"), 500)).Named("kept:1")
	c.Raftup("load-image", imageFile(t, "garbage.tar", imagetest.Layout(garbage).Tar())).Fails(t, "control-plane:", "worker-1:", "worker-2:", "withdrawn")

	if after := mine(); after != before {
		t.Errorf("the loaded images changed from %s to %s", before, after)
	}
	expectImages(t, c, podUsing(c.Namespace(t), "worker-2", imageUse{"kept:1", corev1.PullNever, "good"}, imageUse{"kept:1", corev1.PullAlways, "good"}))
}

func TestSandboxesShareALoadedLayersFiles(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	const name = "shared-layers:1"
	made := imagetest.New(imagetest.Files{"shared-program": []byte("program"), "etc/shared-crontab": []byte("jobs")}, imagetest.Files{"shared-top": []byte("top")})
	c.Raftup("load-image", imageFile(t, "shared.tar", imagetest.Layout(made.Named(name)).Tar())).OK(t)
	t.Cleanup(func() { c.Raftup("image", "remove", name).OK(t) })
	inspect := func(node, file string) fs.FileInfo {
		found, err := filepath.Glob(c.Folder.Node(node).Path(layerfs.Dir + "/*/fs/" + file))
		if len(found) != 1 {
			t.Fatalf("the layers of %s have %q for %s: %v", node, found, file, err)
		}
		info, err := os.Stat(found[0])
		harness.Must(t, err)
		return info
	}
	// With reflinks, each node has files of its own.
	var filesystem unix.Statfs_t
	harness.Must(t, unix.Statfs(c.Folder.Dir, &filesystem))
	for _, node := range []string{"worker-1", "worker-2"} {
		for _, file := range []string{"shared-program", "shared-top"} {
			if same := os.SameFile(inspect("control-plane", file), inspect(node, file)); !same && filesystem.Type == unix.EXT4_SUPER_MAGIC {
				t.Errorf("%s has unpacked %s for itself", node, file)
			}
		}
		if os.SameFile(inspect("control-plane", "etc/shared-crontab"), inspect(node, "etc/shared-crontab")) {
			t.Errorf("on %s, cron would skip a file with several names", node)
		}
	}
}
