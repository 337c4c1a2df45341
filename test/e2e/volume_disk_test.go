package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

func TestVolumeIsUnavailableWithoutItsDiskAsRoot(t *testing.T) {
	t.Parallel()
	const node, why = "control-plane", "is not mounted"
	image, folder := filepath.Join(t.TempDir(), "disk"), t.TempDir()
	harness.Run(exec.Command("mkfs.ext4", "-q", image, "64M")).OK(t)
	mount := func() { harness.Run(exec.Command("mount", "-o", "loop", image, folder)).OK(t) }
	// An earlier mistake has left the same folder beneath the mount point.
	harness.Must(t, os.Mkdir(folder+"/photos", 0o755))
	mount()
	t.Cleanup(func() { _ = unix.Unmount(folder, unix.MNT_DETACH) }) // A failure may have left it unmounted.
	lab := newVolumeLab(t, harness.Create(t, "--disable", "metrics-server", "--mount", folder+":/srv/raftup/disk"))
	lab.install(node, "careless", carelessVolumePlugin)
	markers := map[string]marker{"photos": newMarker(t, folder+"/photos")}
	lab.volume("register photos --node %s --path /srv/raftup/disk/photos", node).OK(t)
	lab.create("db --plugin careless --parameter path=/srv/raftup/disk/db")
	markers["db"] = newMarker(t, folder+"/db")

	lab.Raftup("stop").OK(t)
	harness.Must(t, unix.Unmount(folder, 0))
	lab.Raftup("start").OK(t)
	for name := range markers {
		lab.CreatePod(t, lab.pod(name+"-user", node, name))
	}
	for name := range markers {
		lab.awaitReason(name, volume.ReasonDataUnavailable)
		status := lab.volume("status %s", name).OK(t)
		harness.Must(t, errors.Join(harness.Contains(status, "unavailable"), harness.Contains(status, why)))
		lab.awaitEvent(name+"-user", why)
	}

	mount()
	for name, marker := range markers {
		lab.expect(lab.AwaitPod(t, lab.pod(name+"-user", node, name), harness.Ready), "cat /data/marker", "mine")
		lab.awaitReason(name, volume.ReasonReady)
		marker.expectIntact(t)
	}
}

func TestVolumesOfAMachineAreErasedByTheirRecordsAsRoot(t *testing.T) {
	c, network := harness.Create(t, "--disable", "metrics-server"), harness.NewLab(t)
	oak := network.Machine(t, "oak", network.Subnet(t, "198.18.1", 1500), 11)
	harness.Run(network.Enroll(c, "oak")).OK(t)
	lab, dir := newVolumeLab(t, c), oak.Root+nodefs.StateDir
	harness.Must(t, os.WriteFile(dir+"/volume-plugins/careless", []byte(carelessVolumePlugin), 0o755))
	lab.Kubectl("wait", "node", "oak", "--timeout=2m", `--for=jsonpath={.metadata.labels.plugins\.raftup\.dev/careless}`).OK(t)
	foreign := []marker{newMarker(t, dir+"/volumes/backups"), newMarker(t, dir+"/volumes/found")}
	lab.create("found --node oak --plugin careless --parameter path=%s/volumes/found", nodefs.StateDir)
	own := newMarker(t, oak.Root+lab.create("own --node oak").Status.Path)

	// A real machine's /dev has every loop device, and this one's has only what is put there.
	oak.Shell("for n in $(seq 0 63); do [ -e /dev/loop$n ] || mknod /dev/loop$n b 7 $n; done").OK(t)
	harness.Must(t, os.WriteFile(dir+"/volume-plugins/mounting", []byte(mountingVolumePlugin), 0o755))
	lab.Kubectl("wait", "node", "oak", "--timeout=2m", `--for=jsonpath={.metadata.labels.plugins\.raftup\.dev/mounting}`).OK(t)
	lab.expectMountingPlugin("oak")

	c.Raftup("unenroll", "oak", "--delete-volumes").OK(t)
	own.expectGone(t)
	for _, marker := range foreign {
		marker.expectIntact(t)
	}
}
