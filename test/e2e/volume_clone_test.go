package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

// toFormat1 leaves a stopped node's record as release 0.1.0 wrote it.
func (l *volumeLab) toFormat1(hv *v1.HostVolume) {
	file := l.onNode(hv.Status.NodeName, "volume-records/"+string(hv.UID)+".json")
	var record map[string]any
	content, err := os.ReadFile(file)
	harness.Must(l.t, err)
	harness.Must(l.t, json.Unmarshal(content, &record))
	for _, field := range []string{"source", "madeAt", "place"} {
		delete(record, field)
	}
	record["formatVersion"], record["path"] = 1, hv.Status.Path
	content, err = json.Marshal(record)
	harness.Must(l.t, err)
	harness.Must(l.t, os.WriteFile(file, content, 0o600))
}

// clone saves the lab's cluster, and returns the same namespace in a copy.
func (l *volumeLab) clone(args ...string) *volumeLab {
	l.Raftup("snapshot", "save", l.Name).OK(l.t)
	defer func() { harness.Raftup("snapshot", "delete", l.Name).OK(l.t) }()
	clone := newVolumeLab(l.t, harness.Create(l.t, append([]string{"--from", l.Name}, args...)...))
	clone.namespace = l.namespace
	return clone
}

func TestVolumesThatACloneSharesOutlastIt(t *testing.T) {
	t.Parallel()
	const node = "control-plane"
	host, localPath := t.TempDir(), t.TempDir()
	mounts := []string{"--mount", host + ":/srv/raftup/host", "--mount", localPath + ":/var/local-path-provisioner"}
	origin := newVolumeLab(t, harness.Create(t, append(mounts, "--disable", "metrics-server")...))
	origin.install(node, "careless", carelessVolumePlugin)
	volumes, shared := map[string]*v1.HostVolume{}, []marker{newMarker(t, host+"/registered")}
	for _, name := range []string{"by-claim", "by-command", "old"} {
		volumes[name] = origin.create("%s --plugin careless --parameter path=/srv/raftup/host/%[1]s", name)
		shared = append(shared, newMarker(t, host+"/"+name))
	}
	shared = append(shared, newMarker(t, filepath.Join(localPath, filepath.Base(origin.create("plain").Status.Path))))
	origin.volume("register registered --node %s --path /srv/raftup/host/registered", node).OK(t)
	origin.create("copied --plugin careless --parameter path=/srv/raftup/copied")
	original := newMarker(t, origin.Folder.Node(node).Path("/srv/raftup/copied"))
	oldOwn := origin.create("old-own")
	// That release kept the default class's data in the node, whatever was mounted.
	oldOwn.Status.Path = nodefs.StateDir + "/volumes/" + string(oldOwn.UID)
	newMarker(t, origin.Folder.Node(node).Path(oldOwn.Status.Path))
	harness.Must(t, os.Mkdir(origin.Folder.Node(node).Path("/srv/raftup/empty"), 0o755))
	oldEmpty := harness.DecodeJSON[*v1.HostVolume](t, origin.volume("register old-empty --node %s --path /srv/raftup/empty -o json", node))
	origin.Raftup("stop").OK(t)
	for _, hv := range []*v1.HostVolume{volumes["old"], oldOwn, oldEmpty} {
		origin.toFormat1(hv)
	}
	expectShared := func() {
		t.Helper()
		for _, marker := range append(shared, original) {
			marker.expectIntact(t)
		}
	}

	clone := origin.clone(mounts...)
	clone.kubectl("delete", "persistentvolumeclaim", "by-claim").OK(t)
	clone.awaitErased(volumes["by-claim"])
	expectShared()
	var pods []client.Object
	for _, claim := range []string{"by-command", "old", "old-own", "old-empty"} {
		pods = append(pods, clone.CreatePod(t, clone.groupPod(claim, claim, corev1.FSGroupChangeAlways)))
	}
	for _, pod := range pods {
		clone.AwaitPod(t, pod.(*corev1.Pod), harness.Ready)
	}
	clone.expect(pods[0].(*corev1.Pod), "cat /data/marker", "mine")
	clone.remove(pods...)
	expectShared()
	grouped := marker(clone.Folder.Node(node).Path(oldOwn.Status.Path + "/marker"))
	grouped.expect(t, "660 2000")
	clone.volume("delete old-own").OK(t)
	grouped.expectGone(t)
	copied := marker(clone.Folder.Node(node).Path("/srv/raftup/copied/marker"))
	copied.expectIntact(t)
	clone.volume("delete copied").OK(t)
	copied.expectGone(t)

	// This one lacks the first folder, and must not pass the bare mount point off as its volumes.
	grandchild := clone.clone(mounts[2:]...)
	for _, name := range []string{"registered", "by-command"} {
		grandchild.awaitReason(name, volume.ReasonDataUnavailable)
	}
	for _, lab := range []*volumeLab{grandchild, clone} {
		for _, name := range []string{"by-command", "old", "plain"} {
			harness.Must(t, harness.Contains(lab.volume("delete %s", name).OK(t), "untouched"))
		}
		lab.Raftup("delete").OK(t)
		expectShared()
	}
}
