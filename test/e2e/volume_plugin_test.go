package e2e

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// gatedVolumePlugin does half its work, leaves a mark, and hangs if the file "gate" was in the state folder.
// It looks before it marks, as a test removes the gate once it sees the mark.
const gatedVolumePlugin = `#!/bin/sh
PATH=/usr/bin:/bin
[ "$1" = fingerprint ] && exec echo '{"version": "1.0.0"}'
folder="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
mkdir -p "$folder"
pause=0
case $DHV_PARAMETERS in *hang*) if [ -e "$DHV_PLUGIN_DIR/../gate" ]; then pause=4321; fi; esac
touch "$DHV_PLUGIN_DIR/../began-$1-$DHV_VOLUME_NAME"
sleep $pause
[ "$1" = delete ] && exec rm -r "$folder"
case $DHV_PARAMETERS in
*crash*) kill -KILL $$ ;;
*garble*) echo 'all done!' ;;
*) echo "{\"path\": \"$folder\"}" ;;
esac
`

func (l *volumeLab) awaitFile(path string) {
	l.t.Helper()
	harness.Eventually(l.t, path, func() error {
		_, err := os.Stat(path)
		return err
	})
}

func (l *volumeLab) applyHanging(name string) {
	l.t.Helper()
	l.Apply(l.namespace, `{apiVersion: raftup.dev/v1, kind: HostVolume, metadata: {name: `+name+`}, spec: {plugin: gated, parameters: {do: hang}}}`).OK(l.t)
}

func TestVolumePluginDrawsPodsToItsNode(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.claim("data", lab.class(storagev1.StorageClass{Parameters: map[string]string{"plugin": "tmpfs"}}), "4Mi", corev1.ReadWriteOnce)
	pod := lab.CreatePod(t, lab.pod("user", "", "data"))
	lab.awaitEvent("data", "plugin tmpfs: not installed")

	example, err := os.ReadFile(filepath.Join(harness.Root(), "examples/volume-plugin"))
	harness.Must(t, err)
	lab.install("worker-2", "tmpfs", string(example))
	const fill = "dd if=/dev/zero of=/data/big bs=1M count=5"
	lab.Exec(lab.AwaitPod(t, pod, harness.Ready), fill).Fails(t, "No space left on device")
	lab.volume("resize data --size 8Mi").Fails(t, "must support resize")
	lab.Kubectl("patch", "storageclass", lab.namespace, "-p", `{"allowVolumeExpansion": true}`).OK(t)
	harness.Eventually(t, "the class to allow growth", func() error { return lab.volume("resize data --size 8Mi").Err() })
	lab.Exec(pod, fill).OK(t)

	hv := lab.awaitReason("data", volume.ReasonReady)
	lab.remove(pod)
	lab.volume("delete data").OK(t)
	lab.awaitErased(hv)
}

func TestVolumePluginFaultsShowAndBlockNothing(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.install("worker-1", "gated", gatedVolumePlugin)
	gate := lab.onNode("worker-1", "gate")
	harness.Must(t, os.WriteFile(gate, nil, 0o644))
	lab.applyHanging("hangs")
	lab.awaitFile(lab.onNode("worker-1", "began-create-hangs"))
	harness.Must(t, os.Remove(gate))

	lab.create("works --plugin gated")
	for fault, message := range map[string]string{"crash": "signal: killed", "garble": "bad JSON"} {
		lab.volume("create %s --plugin gated --parameter do=%[1]s", fault).Fails(t, message)
		harness.Must(t, harness.Contains(lab.volume("status %s", fault).OK(t), message))
		hv := lab.awaitReason(fault, volume.ReasonCreateFailed)
		lab.volume("delete %s", fault).OK(t)
		lab.awaitErased(hv)
	}
	// Deleting does not wait for the time limit.
	hv := lab.awaitReason("hangs", volume.ReasonProvisioning)
	lab.volume("delete hangs --timeout 45s").OK(t)
	lab.awaitErased(hv)
}
