package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/images"
	"raftup.dev/raftup/test/harness"
)

// killer signals a command at a random moment of its usual running time.
type killer struct {
	random *rand.Rand
	usual  time.Duration
	// struck counts the runs that had not ended by then.
	struck int
}

// newKiller lets the command run to its end once, to learn how long it takes.
func newKiller(t *testing.T, cmd *exec.Cmd) *killer {
	t.Log("seed", *seed)
	began := time.Now()
	harness.Run(cmd).OK(t)
	return &killer{random: dice(t), usual: time.Since(began)}
}

// repeat calls try until it has struck often enough.
func (k *killer) repeat(t *testing.T, try func()) {
	for tries := 0; k.struck < *kills; tries++ {
		if tries > 10**kills {
			t.Fatalf("only %d of %d runs were cut short", k.struck, tries)
		}
		try()
	}
}

func (k *killer) run(t *testing.T, cmd *exec.Cmd) {
	// Squared, since commands make most of their changes early, and then wait.
	share, signal := k.random.Float64(), pick(k.random, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT)
	delay := time.Duration(share * share * float64(k.usual))
	var messages strings.Builder
	cmd.Stderr = &messages
	harness.Must(t, cmd.Start())
	timer := time.AfterFunc(delay, func() { _ = cmd.Process.Signal(signal) })
	err := cmd.Wait()
	switch {
	case timer.Stop() && err != nil:
		t.Fatalf("%s failed by itself: %s", cmd, &messages)
	case err == nil:
		k.usual = min(k.usual, delay+k.usual/4)
	default:
		k.struck++
		t.Logf("%s after %s: %q", signal, delay.Round(time.Millisecond), messages.String())
	}
}

func TestKilledCreate(t *testing.T) {
	watch := newWatch(t)
	create := func() *exec.Cmd { return harness.Command("create", "--name", watch.name, "--workers", "1") }
	killer := newKiller(t, create())
	harness.Raftup("delete", "--name", watch.name).OK(t)
	killer.repeat(t, func() {
		killer.run(t, create())
		harness.Raftup("list").OK(t)
		harness.Raftup("delete", "--name", watch.name).OK(t)
		watch.requireNothingLeft(t)
	})
}

func TestKilledDelete(t *testing.T) {
	watch := newWatch(t)
	create := func() *harness.Cluster {
		harness.Raftup("create", "--name", watch.name).OK(t)
		c := harness.Attach(t, watch.name)
		startStore(t, c, controlPlane)
		watch.noteVolumes(t, c, controlPlane)
		return c
	}
	killer := newKiller(t, create().Command("delete"))
	killer.repeat(t, func() {
		c := create()
		killer.run(t, c.Command("delete"))
		c.Raftup("list").OK(t)
		c.Raftup("delete").OK(t)
		watch.requireNothingLeft(t)
	})
}

// TestKilledNodeAdd wants the node to be there whole, once `start` has run, or not at all.
func TestKilledNodeAdd(t *testing.T) {
	c := harness.Create(t)
	killer := newKiller(t, c.Command("node", "add"))
	c.Raftup("node", "remove", "worker-1").OK(t)
	killer.repeat(t, func() {
		killer.run(t, c.Command("node", "add"))
		c.Raftup("start").OK(t)
		awaitNodes(t, c)
		if slices.Contains(spec.Names(c.Spec(t).Nodes), "worker-1") {
			c.RunPod(t, scheduledPod("on-the-new-node", "worker-1", harness.Idle))
			c.Raftup("node", "remove", "worker-1").OK(t)
		}
		objects := c.Kubectl("get", "nodes,hosts", "-o", "name").OK(t)
		if _, err := os.Stat(string(c.Folder.Node("worker-1"))); err == nil || strings.Contains(objects, "worker-1") || c.Folder.Sandbox("worker-1").Running() {
			t.Fatalf("the node's folder, sandbox or objects are left:\n%s", objects)
		}
	})
}

// TestKilledLoadImage wants the same command to succeed afterwards, and to clear up after the first.
func TestKilledLoadImage(t *testing.T) {
	c, random := harness.Create(t, "--workers", "1"), dice(t)
	c.LoadBusybox(t)
	base, err := harness.BusyboxImage()
	harness.Must(t, err)
	archive, version := filepath.Join(t.TempDir(), "app.tar"), 0
	newVersion := func() {
		version++
		ballast := make([]byte, 32<<20)
		_, _ = rand.NewChaCha8([32]byte{byte(version), byte(random.Uint32())}).Read(ballast)
		writeImage(t, archive, base, imagetest.Files{"version": fmt.Append(nil, version), "ballast": ballast})
	}
	newVersion()
	killer := newKiller(t, c.Command("load-image", archive))
	killer.repeat(t, func() {
		newVersion()
		killer.run(t, c.Command("load-image", archive))
		if loaded := harness.DecodeJSON[[]images.Loaded](t, c.Raftup("image", "list", "-o", "json")); len(loaded) != 2 {
			t.Fatalf("want busybox and the old or new image, got %+v", loaded)
		}
		c.Raftup("load-image", archive).OK(t)
		for _, node := range spec.Names(c.Spec(t).Nodes) {
			pod := harness.Pod(metav1.NamespaceDefault, fmt.Sprint(node, "-", version), node, "cat /version")
			pod.Spec.RestartPolicy, pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = "Never", appImage, "Never"
			if got := c.Logs(t, c.AwaitPod(t, c.CreatePod(t, pod), harness.Ended)); got != fmt.Sprint(version) {
				t.Fatalf("%s runs version %q, not %d", node, got, version)
			}
		}
		stored, _ := filepath.Glob(filepath.Join(c.Folder.ImagesDir(), "*", "*"))
		stored = slices.DeleteFunc(stored, func(path string) bool { return strings.Contains(path, "/built-in/") })
		// Each image has a manifest and a configuration. They share one layer, and the second has another.
		if len(stored) != 6 {
			t.Fatalf("the cluster stores %q", stored)
		}
	})
}

const appImage = "raftup.test/app:1"

func writeImage(t *testing.T, path string, base v1.Image, files imagetest.Files) {
	image, err := mutate.AppendLayers(base, static.NewLayer(files.Tar(), types.DockerUncompressedLayer))
	harness.Must(t, err)
	harness.Must(t, tarball.WriteToFile(path, name.MustParseReference(appImage), image))
}
