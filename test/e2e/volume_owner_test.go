package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// carelessVolumePlugin keeps a volume in the folder that its parameter names, and erases that whatever it is told.
const carelessVolumePlugin = `#!/bin/sh
PATH=/usr/bin:/bin
[ "$1" = fingerprint ] && exec echo '{"version": "1.0.0"}'
path=$(echo "$DHV_PARAMETERS" | cut -d'"' -f4)
[ "$1" = delete ] && exec rm -rf "$path"
mkdir -p "$path" && echo "$DHV_PARAMETERS"
`

// marker is a file of the user's, as the host sees it.
type marker string

func newMarker(t *testing.T, folder string) marker {
	t.Helper()
	file := filepath.Join(folder, "marker")
	harness.Must(t, errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(file, []byte("mine"), 0o600)))
	return marker(file)
}

func (m marker) expect(t *testing.T, modeAndGroup string) {
	t.Helper()
	var stat unix.Stat_t
	content, err := os.ReadFile(string(m))
	err = errors.Join(err, unix.Stat(string(m), &stat))
	if got := fmt.Sprintf("%s %o %d", content, stat.Mode&0o7777, harness.IDInNodes(stat.Gid)); err != nil || got != "mine "+modeAndGroup {
		t.Errorf("%s has %q (%v), want %q", m, got, err, "mine "+modeAndGroup)
	}
}

func (m marker) expectIntact(t *testing.T) {
	t.Helper()
	m.expect(t, "600 0")
}

func (m marker) expectGone(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(string(m)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is still there (%v)", m, err)
	}
}

func (l *volumeLab) groupPod(name, claim string, policy corev1.PodFSGroupChangePolicy) *corev1.Pod {
	pod := l.pod(name, "", claim)
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000)), FSGroupChangePolicy: &policy}
	return pod
}

func TestVolumeGroupAltersOnlyWhatRaftupMadeAsRoot(t *testing.T) {
	lab := sharedVolumeLab(t)
	const node = "worker-1"
	top, root := "/srv/raftup/"+lab.namespace, lab.Folder.Node(node)
	lab.install(node, "careless", carelessVolumePlugin)
	foreign := []marker{newMarker(t, root.Path(top+"/registered")), newMarker(t, root.Path(top+"/found"))}
	lab.volume("register registered --node %s --path %s/registered", node, top).OK(t)
	lab.create("found --node %s --plugin careless --parameter path=%s/found", node, top)
	own := []marker{
		newMarker(t, root.Path(lab.create("plugin --node %s --plugin careless --parameter path=%s/new", node, top).Status.Path)),
		newMarker(t, root.Path(lab.create("folder --node %s", node).Status.Path)),
	}
	lab.claim("default", "standard", "1Mi", corev1.ReadWriteOnce)
	lab.claim("sized", "sized", "16Mi", corev1.ReadWriteOnce)
	pods := map[string]*corev1.Pod{}
	for _, claim := range []string{"registered", "found", "plugin", "folder", "default", "sized"} {
		pods[claim] = lab.CreatePod(t, lab.groupPod(claim, claim, corev1.FSGroupChangeAlways))
	}
	for _, pod := range pods {
		lab.AwaitPod(t, pod, harness.Ready)
	}
	for _, marker := range foreign {
		marker.expectIntact(t)
	}
	for _, marker := range own {
		marker.expect(t, "660 2000")
	}
	lab.expect(pods["default"], "stat -c '%a %g' /data", "2777 2000")
	lab.expect(pods["sized"], "stat -c '%a %g' /data; umask 077; touch /data/key", "2777 2000")
	lab.expect(lab.RunPod(t, lab.groupPod("content", "sized", corev1.FSGroupChangeOnRootMismatch)), "stat -c '%a %g' /data/key", "600 2000")
	lab.expect(lab.RunPod(t, lab.groupPod("always", "sized", corev1.FSGroupChangeAlways)), "stat -c '%a %g' /data/key", "660 2000")

	lab.remove(pods["found"], pods["plugin"])
	harness.Must(t, harness.Contains(lab.volume("delete found").OK(t), "untouched: "+top+"/found was there before the volume"))
	foreign[1].expectIntact(t)
	harness.Must(t, harness.Contains(lab.volume("delete plugin").OK(t), "and its data"))
	own[0].expectGone(t)
}

func TestVolumesInHostFolders(t *testing.T) {
	t.Parallel()
	host, localPath := t.TempDir(), t.TempDir()
	cluster := harness.Create(t, "--workers", "1", "--disable", "metrics-server",
		"--mount", host+":/srv/raftup/host", "--mount", host+":/srv/raftup/again", "--mount", host+":/data", "--mount", localPath+":/var/local-path-provisioner")
	nodes := []string{"control-plane", "worker-1"}
	lab := newVolumeLab(t, cluster)
	for _, node := range nodes {
		lab.install(node, "careless", carelessVolumePlugin)
	}

	t.Run("a refused answer is not deleted", func(t *testing.T) {
		lab, data := newVolumeLab(t, cluster), newMarker(t, host+"/refused")
		lab.volume("create db --plugin careless --parameter path=/data/refused").Fails(t, "/data/refused is outside the folders")
		lab.volume("delete db").OK(t)
		data.expectIntact(t)
	})
	t.Run("no two volumes overlap", func(t *testing.T) {
		first, second := newVolumeLab(t, cluster), newVolumeLab(t, cluster)
		first.create("db --node worker-1 --plugin careless --parameter path=/srv/raftup/host/apps/db")
		data, holder := newMarker(t, host+"/apps/db/inner"), "volume "+first.namespace+"/db has /srv/raftup/host/apps/db on node worker-1"
		harness.Must(t, os.Symlink("apps/db", host+"/link"))
		for _, node := range nodes {
			second.volume("create db --node %s --plugin careless --parameter path=/srv/raftup/host/apps/db", node).Fails(t, holder)
			second.volume("delete db").OK(t)
			for _, path := range []string{"host/apps", "host/link", "again/apps/db/inner"} {
				second.volume("register db --node %s --path /srv/raftup/%s", node, path).Fails(t, holder)
			}
		}
		data.expectIntact(t)
		first.volume("delete db").OK(t)
		data.expectGone(t)
		second.volume("register db --node control-plane --path /srv/raftup/host/apps").OK(t)
	})

	var outlasting []marker
	t.Run("the default class uses kind's folder", func(t *testing.T) {
		for _, name := range []string{"kept", "dropped"} {
			lab.claim(name, "standard", "1Mi", corev1.ReadWriteOnce)
		}
		lab.create("elsewhere --node control-plane")
		markers, pods := map[string]marker{}, map[string]*corev1.Pod{}
		for _, name := range []string{"kept", "dropped", "elsewhere"} {
			pod := lab.pod(name, "", name)
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			pods[name] = lab.CreatePod(t, pod)
		}
		for name, pod := range pods {
			harness.Must(t, lab.Exec(lab.AwaitPod(t, pod, harness.Ready), "umask 077; printf mine > /data/marker").Err())
			markers[name] = marker(fmt.Sprintf("%s/%s_%s_%s/marker", localPath, lab.awaitReason(name, volume.ReasonReady).UID, lab.namespace, name))
			markers[name].expectIntact(t)
		}
		lab.remove(pods["dropped"])
		lab.volume("delete dropped").OK(t)
		markers["dropped"].expectGone(t)
		outlasting = append(outlasting, markers["kept"], markers["elsewhere"])
	})
	t.Run("removing a node or the cluster leaves the user's data", func(t *testing.T) {
		outlasting = append(outlasting, newMarker(t, host+"/photos"))
		lab.volume("register photos --node worker-1 --path /srv/raftup/host/photos").OK(t)
		for _, node := range nodes {
			newMarker(t, lab.Folder.Node(node).Path("/srv/raftup/inside"))
			hv := harness.DecodeJSON[metav1.PartialObjectMetadata](t, lab.volume("register %s --node %[1]s --path /srv/raftup/inside -o json", node))
			outlasting = append(outlasting, marker(fmt.Sprintf("%s/kept/%s/%s_%s_%s/marker", harness.Home(), lab.Name, lab.namespace, node, hv.UID)))
		}
		lab.Raftup("node", "remove", "worker-1", "--force").OK(t)
		lab.volume("register again --node control-plane --path /srv/raftup/host/photos").OK(t)
		deleted := lab.Raftup("delete")
		harness.Must(t, deleted.Err())
		for _, marker := range outlasting {
			marker.expectIntact(t)
		}
		harness.Must(t, errors.Join(harness.Contains(deleted.Stderr, "its data stays in "+localPath), harness.Contains(deleted.Stderr, "/kept/"+lab.Name)))
	})
}
