package e2e

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

func TestSharedVolumeIsOnEverySandbox(t *testing.T) {
	lab := sharedVolumeLab(t)
	lab.claim("data", volume.ClassShared, "1Gi", corev1.ReadWriteMany)
	var pods []*corev1.Pod
	for _, node := range []string{"worker-1", "worker-2", "control-plane"} {
		pod := lab.pod("on-"+node, "", "data")
		pod.Spec.NodeSelector, pod.Spec.Tolerations = map[string]string{corev1.LabelHostname: node}, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000)), FSGroup: new(int64(2000))}
		pods = append(pods, lab.RunPod(t, pod))
		lab.Exec(pods[len(pods)-1], "test $(stat -c %g /data) = 2000 && hostname >>/data/log").OK(t)
	}
	reader := lab.pod("reader", "worker-1", "data")
	reader.Spec.Volumes[0].PersistentVolumeClaim.ReadOnly = true
	reader = lab.RunPod(t, reader)
	lab.Exec(reader, "touch /data/new").Fails(t, "Read-only")
	if log := lab.Exec(reader, "cat /data/log").OK(t); log != "on-worker-1\non-worker-2\non-control-plane" {
		t.Errorf("the volume holds %q", log)
	}
	harness.Must(t, harness.Contains(lab.volume("export data").OK(t), "on-worker-2"))

	lab.kubectl("delete", "pod", "on-control-plane").OK(t)
	lab.volume("delete data").Fails(t, "is in use")
	harness.Must(t, harness.Contains(lab.volume("status data").OK(t), "on-worker-1, on-worker-2, reader (read-only)"))
	path := lab.kubectl("get", "hostvolumes", "-o", "jsonpath={.items[0].status.path}").OK(t)
	// This is what a node leaves that dies during an import.
	lab.Shell("worker-2", "mkdir "+path+"/.raftup-unpacking").OK(t)
	lab.CreatePod(t, lab.pod("too-early", "worker-2", "data"))
	lab.awaitEvent("too-early", "has not finished")
	lab.kubectl("delete", "pods", "--all").OK(t)
	lab.volume("delete data").OK(t)
	lab.Shell("worker-2", "test ! -e "+path).OK(t)
	lab.volume("create one --plugin %s --access-mode single-node-single-writer", volume.PluginShared).Fails(t, "every sandbox can write")
}

func (l *volumeLab) fill(name, archive string) harness.Result {
	cmd := l.Command("volume", "import", "--namespace", l.namespace, name)
	cmd.Stdin = strings.NewReader(archive)
	return harness.Run(cmd)
}

func TestVolumeIsExportedAndImported(t *testing.T) {
	testVolumeTransfer(sharedVolumeLab(t), volume.PluginMkdir)
}

func TestSizedVolumeIsExportedAndImportedAsRoot(t *testing.T) {
	testVolumeTransfer(sharedVolumeLab(t), volume.PluginExt4)
}

func testVolumeTransfer(lab *volumeLab, plugin string) {
	t := lab.t
	const describe = `cd /data && find . -path ./lost+found -prune -o -type d -exec stat -c '%n %u:%g %a' {} + -o -exec stat -c '%N %u:%g %a %h %s' {} + | sort && md5sum db/*`
	lab.create("origin --plugin %s --size 32Mi --node worker-1", plugin)
	lab.create("copy --plugin %s --size 32Mi --node worker-2", plugin)
	origin := lab.run("origin", "origin")
	lab.Exec(origin, `cd /data && mkdir db && head -c 3000000 /dev/urandom >db/table && ln db/table 'db/second name' && truncate -s 5M db/sparse &&
		ln -s /etc/passwd link && touch .wh.marker && chown -R 999:998 . && chmod 2750 . db && chmod 4600 db/table`).OK(t)
	exported := lab.volume("export origin")
	exported.OK(t)
	archive := exported.Stdout

	lab.fill("origin", archive).Fails(t, "is in use")
	lab.fill("copy", "").Fails(t, "copy")
	lab.fill("copy", strings.Repeat("no archive\n", 1<<20)).Fails(t, "tar")
	lab.fill("copy", archive[:len(archive)/2]).Fails(t, "tar")
	// This one ends between two files.
	lab.fill("copy", archive[:3*512]).Fails(t, "cut off")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(archive))
	harness.Must(t, err)
	harness.Must(t, packer.Close())
	lab.fill("copy", packed.String()[:packed.Len()-4]).Fails(t, "unexpected EOF")
	lab.fill("copy", packed.String()).OK(t)
	lab.fill("copy", archive).Fails(t, "not empty")
	if plugin == volume.PluginMkdir {
		// This is what a node leaves that dies while it moves an import into place, or before.
		path := harness.DecodeJSON[*v1.HostVolume](t, lab.volume("status copy -o json")).Status.Path
		lab.Shell("worker-2", "cd "+path+" && mkdir .raftup-unpacked .raftup-unpacking && mv db .raftup-unpacked && chown --reference=. .raftup-unpacked && chmod --reference=. .raftup-unpacked").OK(t)
		lab.volume("export copy").Fails(t, "has not finished")
	}
	if got, want := lab.Exec(lab.run("copy", "copy"), describe).OK(t), lab.Exec(origin, describe).OK(t); got != want {
		t.Errorf("the copy holds\n%s\nwant\n%s", got, want)
	}
}
