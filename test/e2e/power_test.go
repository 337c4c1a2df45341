package e2e

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/state/layerfs"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func TestPowerCutLosesNothingThatWasAcknowledgedAsRoot(t *testing.T) {
	disk := harness.NewStateDisk(t, 2<<30)
	c := harness.Create(t, "--disable", "operator,metrics-server")
	disk.CutPower(t)
	c.Raftup("start").OK(t)
	harness.RecordCgroup(t, c.Folder)

	port := harness.FreePort(t)
	c.Raftup("port", "add", port+":80").OK(t)
	c.Raftup("load-image", markedArchive(t, "app:1", "lasting")).OK(t)
	disk.CutPower(t)
	// The files must have lasted by themselves, before a start could mend them.
	if mark, err := os.ReadFile(layerFile(t, c, "mark")); string(mark) != "lasting" {
		t.Errorf("the image's file holds %q: %v", mark, err)
	}
	c.Raftup("start").OK(t)
	expectImages(t, c, podUsing("default", "control-plane", imageUse{"app:1", corev1.PullNever, "lasting"}))
	harness.Must(t, harness.Contains(c.Raftup("port", "list").OK(t), port))

	c.Raftup("delete").OK(t)
	disk.CutPower(t)
	requireNoCluster(t, c.Name)
}

// layerFile finds the one file of that name at the top of the control plane's layers.
func layerFile(t *testing.T, c *harness.Cluster, name string) string {
	t.Helper()
	found, err := filepath.Glob(c.Folder.Node("control-plane").Path(layerfs.Dir + "/*/fs/" + name))
	if len(found) != 1 {
		t.Fatalf("the layers have %q: %v", found, err)
	}
	return found[0]
}

func TestDamagedImagesAreUnpackedAgain(t *testing.T) {
	t.Parallel()
	c, registry := harness.Create(t, "--disable", "operator,metrics-server"), newRealRegistry(t, false)
	registry.Start()
	archive, loaded := markedArchive(t, "app:1", "loaded"), imageUse{"app:1", corev1.PullNever, "loaded"}
	c.Raftup("load-image", archive).OK(t)
	harness.Must(t, os.Truncate(layerFile(t, c, "mark"), 0))
	// The cluster's own copy of the layer is damaged too.
	harness.Must(t, os.Truncate(store.Store(c.Folder.ImagesDir()).Blobs().Path(markedImage(t, "loaded").Layers[1]), 0))
	c.Raftup("load-image", archive).OK(t)
	pulled := imageUse{registry.push(t, "pulled:1"), corev1.PullIfNotPresent, "pulled:1"}
	expectImages(t, c, podUsing("default", "control-plane", loaded, pulled))

	c.Raftup("stop").OK(t)
	registry.Close()
	node := c.Folder.Node("control-plane")
	marks, err := filepath.Glob(node.Path(layerfs.Dir + "/*/fs/mark"))
	harness.Must(t, err)
	configuration := node.Path(nodefs.ContentDir + "/sha256/" + markedImage(t, "loaded").ID.Encoded())
	for _, file := range append(marks, configuration, layerFile(t, c, "pause"), layerFile(t, c, "bin/busybox")) {
		harness.Must(t, os.Truncate(file, 0))
	}
	c.Raftup("start").OK(t)
	expectImages(t, c, podUsing("default", "control-plane", loaded, pulled))
}
