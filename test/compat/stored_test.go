package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/api/v1alpha1"
	"raftup.dev/raftup/internal/image/cache"
	imagestore "raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/operator/certificate"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
	volumestore "raftup.dev/raftup/internal/volume/store"
	"raftup.dev/raftup/test/harness"
)

// object is any JSON object.
type object = map[string]any

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal(data, &value))
	return value
}

// place copies a recording to where its reader looks, and returns that path.
func place(t *testing.T, name, path string) string {
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(t, os.WriteFile(path, recorded(t, name), 0o600))
	return path
}

// expectAllRead fails for each value of a recording that is not in what was read from it.
func expectAllRead[T any](t *testing.T, name string, read T, err error) {
	t.Helper()
	harness.Must(t, err)
	again, err := json.Marshal(read)
	harness.Must(t, err)
	stored := decode[object](t, recorded(t, name))
	delete(stored, "formatVersion")
	for _, loss := range losses("", stored, decode[object](t, again)) {
		t.Errorf("%s: %s", name, loss)
	}
}

func losses(path string, stored, read any) (found []string) {
	switch stored := stored.(type) {
	case nil:
	case object:
		fields, _ := read.(object)
		for name, inner := range stored {
			found = append(found, losses(path+"."+name, inner, fields[name])...)
		}
	case []any:
		items, _ := read.([]any)
		if len(items) != len(stored) {
			return []string{fmt.Sprintf("%s has %d items, and %d were read", path, len(stored), len(items))}
		}
		for i := range stored {
			found = append(found, losses(fmt.Sprint(path, "[", i, "]"), stored[i], items[i])...)
		}
	default:
		if stored != read {
			return []string{fmt.Sprintf("%s is %v, and was read as %v", path, stored, read)}
		}
	}
	return found
}

func TestClusterFolderIsRead(t *testing.T) {
	folder := home.Home(t.TempDir()).Cluster(seededName)
	place(t, "cluster.json", folder.SpecFile())
	cluster, err := folder.Load()
	harness.Must(t, err)
	expectAllRead(t, "cluster.json", struct {
		*spec.Cluster
		Machines []spec.Machine `json:"machines"`
	}{cluster, cluster.Machines}, nil)

	place(t, "catalog.json", filepath.Join(folder.ImagesDir(), "catalog.json"))
	catalog, err := imagestore.Store(folder.ImagesDir()).Catalog()
	expectAllRead(t, "catalog.json", object{"images": catalog}, err)

	group, err := cgroup.Load(place(t, "cgroup.json", folder.CgroupFile()))
	expectAllRead(t, "cgroup.json", group, err)

	key, err := tunnel.LoadKey(place(t, "tunnel-key.json", folder.TunnelKey()))
	harness.Must(t, err)
	if !strings.Contains(string(recorded(t, "machine-node.json")), key.Public()) {
		t.Errorf("the hub's key is read as %s, which its machines do not know", key.Public())
	}
}

func TestNodeFolderIsRead(t *testing.T) {
	root := nodefs.Root(t.TempDir())
	for _, name := range []string{"node.json", "machine-node.json"} {
		node, err := nodeconfig.Load(place(t, name, root.Path(nodefs.ConfigFile)))
		expectAllRead(t, name, node, err)
	}
	for _, volume := range seededVolumes {
		name, stateDir := "volume-"+volume+".json", root.Path(nodefs.StateDir)
		id := decode[struct{ ID string }](t, recorded(t, name)).ID
		place(t, name, filepath.Join(stateDir, volumestore.Folder, id+".json"))
		record, err := volumestore.Load(stateDir, id)
		expectAllRead(t, name, record, err)
	}
	program := process.Record{Name: "kube-proxy", RunDir: t.TempDir()}
	place(t, "kube-proxy.crashes", filepath.Join(program.RunDir, "kube-proxy.crashes"))
	expectAllRead(t, "kube-proxy.crashes", program.Crashes(), nil)
	expectAllRead(t, "site.json", object{"peers": decode[struct{ Peers []spec.Peer }](t, recorded(t, "site.json")).Peers}, nil)
}

func TestObjectsAreRead(t *testing.T) {
	expectAllRead(t, "host.json", decode[v1.Host](t, recorded(t, "host.json")), nil)
	expectAllRead(t, "hostvolume.json", decode[v1.HostVolume](t, recorded(t, "hostvolume.json")), nil)
	expectAllRead(t, "hostvolume-v1alpha1.json", decode[v1alpha1.HostVolume](t, recorded(t, "hostvolume-v1alpha1.json")), nil)

	var node corev1.Node
	node.Annotations = map[string]string{"raftup.dev/volumes": string(recorded(t, "volume-report.json"))}
	report, _ := volume.ReportOf(&node)
	expectAllRead(t, "volume-report.json", report, nil)

	ring, err := certificate.Decode(decode[map[string][]byte](t, recorded(t, "operator-certificates.json")))
	harness.Must(t, err)
	expectAllRead(t, "operator-certificates.json", ring.Encode(), nil)
}

func unpackHome(t *testing.T) home.Home {
	dir := t.TempDir()
	harness.Run(exec.Command("tar", "--extract", "--zstd", "--file", filepath.Join(recordingsDir, homeFile), "--directory", dir)).OK(t)
	return home.Home(dir)
}

func TestImageCacheIsRead(t *testing.T) {
	images := cache.New(cache.Config{Dir: unpackHome(t).CacheDir()})
	for _, image := range decode[struct{ Images imagestore.Catalog }](t, recorded(t, "catalog.json")).Images {
		if image.Name == loadedImage {
			continue
		}
		// Its registry is gone.
		name, err := reference.ParseNormalizedNamed(image.Name)
		harness.Must(t, err)
		content, err := images.Open(t.Context(), cache.Request{Kind: cache.Manifest, Name: name})
		harness.Must(t, err)
		defer content.Close()
		manifest, err := io.ReadAll(content)
		harness.Must(t, err)
		harness.Must(t, harness.Contains(string(manifest), `"layers"`))
		return
	}
	t.Fatal("the recorded catalog has no pulled image")
}

func TestSnapshotsAreRead(t *testing.T) {
	store := snapshot.Store{Home: unpackHome(t)}
	t.Run("stored", func(t *testing.T) {
		stored, err := store.Open(t.Context(), "saved")
		harness.Must(t, err)
		expectMarkers(t, stored)
	})
	t.Run("file", func(t *testing.T) {
		imported, err := store.Import(t.Context(), strings.NewReader(string(recorded(t, snapshotFile))), func(snapshot.Manifest) error { return nil })
		harness.Must(t, err)
		expectMarkers(t, imported)
	})
}

func expectMarkers(t *testing.T, saved *snapshot.Snapshot) {
	defer saved.Close()
	if cluster := saved.Manifest.Cluster; cluster.Name != seededName || len(cluster.Nodes) != 2 || len(saved.Manifest.Machines) != 2 {
		t.Errorf("the manifest is read as %+v", saved.Manifest)
	}
	dir, found := t.TempDir(), 0
	harness.Must(t, saved.Restore(t.Context(), dir))
	harness.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Name() != "marker" {
			return err
		}
		found++
		content, err := os.ReadFile(path)
		owners := info.Sys().(*syscall.Stat_t)
		if stat := fmt.Sprintf("%o %d %d", info.Mode(), owners.Uid, owners.Gid); string(content) != marker || stat != markerStat {
			t.Errorf("%s holds %q, with the mode and owners %s", path, content, stat)
		}
		return err
	}))
	// The third is inside the ext4 volume's image.
	if found != 2 {
		t.Errorf("it has %d markers, want 2", found)
	}
}
