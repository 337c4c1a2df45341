package snapshot

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
	"raftup.dev/raftup/internal/state/spec"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func sampleCluster() spec.Cluster {
	cluster := spec.Cluster{
		FormatVersion: 1, Name: "dev", Release: strings.Repeat("ab", 12), KubernetesVersion: "v1.37.2",
		Network: spec.Network{
			Nodes: netip.MustParsePrefix("10.213.0.0/23"), Pods: netip.MustParsePrefix("10.244.0.0/16"),
			Services: netip.MustParsePrefix("10.96.0.0/20"), Domain: spec.DefaultDomain,
		},
		Nodes:       []spec.Node{{Name: "control-plane", Role: spec.ControlPlane}, {Name: "worker-1", Role: spec.Worker, Stopped: true}},
		Machines:    []spec.Machine{{Node: spec.Node{Name: "rowan"}, SSH: spec.SSH{Destination: "admin@rowan.example"}}},
		Kubeconfigs: []spec.KubeconfigFile{{Path: "/root/.kube/config"}},
	}
	_ = cluster.AssignAddresses() // The range has room.
	return cluster
}

// sampleFolder is a cluster's folder in small.
const sampleFolder = `umask 022
	mkdir -p authority images/blobs images/programs logs run nodes/removed
	echo key >authority/ca.pem; echo blob >images/blobs/one; echo '{}' >addons.json
	for file in cluster.json kubeconfig tunnel-key.json logs/keeper.log run/cgroup.json; do echo private >$file; done
	mkdir -p nodes/worker-1/var/lib/raftup-node/volumes/data nodes/worker-1/var/log/raftup
	echo old >nodes/worker-1/var/log/raftup/agent.log
	cd nodes/worker-1/var/lib/raftup-node/volumes/data
	echo rows >table; chown 999:998 table; chmod 2640 table; ln table twin; ln -s /etc/hosts link; mkfifo pipe; mknod whiteout c 0 0
	echo end | dd of=sparse bs=4096 seek=1000 status=none; touch -d @1000000000.5 table`

const sampleVolume = "nodes/worker-1/var/lib/raftup-node/volumes/data"

func newStore(t testing.TB) Store { return Store{Home: home.Home(t.TempDir())} }

func unpaused(ctx context.Context, work func(context.Context) error) error { return work(ctx) }

func captureSample(t testing.TB, store Store) *Snapshot {
	folder := t.TempDir()
	shell(t, folder, sampleFolder)
	draft, err := store.Draft(t.Context())
	must(t, err)
	_, err = draft.Capture(t.Context(), folder, NewManifest(sampleCluster(), time.Now()), unpaused)
	must(t, err)
	return draft
}

func export(t testing.TB, snapshot *Snapshot) []byte {
	var file bytes.Buffer
	must(t, snapshot.Export(t.Context(), &file))
	return file.Bytes()
}

func acceptAll(Manifest) error { return nil }

func expectSample(t *testing.T, snapshot *Snapshot) {
	t.Helper()
	target := t.TempDir()
	must(t, errors.Join(snapshot.Restore(t.Context(), target), snapshot.Close()))
	must(t, snapshot.Rekey(t.Context(), target, func() (CloneKeys, error) { return CloneKeys{}, nil }))
	for script, want := range map[string]string{
		"find . -type f | sed 's,.*/,,' | sort | xargs":                                                       "addons.json one sparse table twin",
		"cd " + sampleVolume + "; cat twin; stat -c '%u %g %a %h %.1Y' table":                                 "rows\n999 998 2640 2 1000000000.5",
		"cd " + sampleVolume + "; readlink link; stat -c '%F %t:%T' pipe whiteout":                            "/etc/hosts\nfifo 0:0\ncharacter special file 0:0",
		"cd " + sampleVolume + "; stat -c %s sparse; tail -c4 sparse; test $(du -k sparse | cut -f1) -lt 100": "4096004\nend",
	} {
		if got := shell(t, target, "export LC_ALL=C; "+script); got != want {
			t.Errorf("`%s` gives %q, want %q", script, got, want)
		}
	}
	if cluster := snapshot.Manifest.Cluster; len(cluster.Machines)+len(cluster.Kubeconfigs) > 0 || !slices.Equal(snapshot.Manifest.Machines, []string{"rowan"}) {
		t.Errorf("the manifest is %+v", snapshot.Manifest)
	}
}

// The file was written once, from the sample. It is never written again: every later raftup must open it, and the stored form too.
func TestFormat1(t *testing.T) {
	file, err := os.ReadFile("testdata/format-1.tar.zst")
	must(t, err)
	store := newStore(t)
	imported, err := store.Import(t.Context(), bytes.NewReader(file), acceptAll)
	must(t, err)
	if clone, err := imported.Plan(spec.Cluster{Name: "copy"}); err != nil || clone.Cluster.Nodes[1].Address.String() != "10.213.0.3" {
		t.Errorf("the clone is %+v (%v)", clone, err)
	}
	expectSample(t, imported)

	shell(t, ".", "tar -xpf testdata/format-1-stored.tar.gz -C "+store.Home.SnapshotsDir())
	stored, err := store.Open(t.Context(), "seeded")
	must(t, err)
	expectSample(t, stored)
}

func TestStore(t *testing.T) {
	store := newStore(t)
	killed := captureSample(t, store)
	killed.unlock()
	draft, rival := captureSample(t, store), captureSample(t, store)
	must(t, errors.Join(store.Keep(t.Context(), draft, "seeded"), draft.Close()))
	if err := store.Keep(t.Context(), rival, "seeded"); err == nil || !strings.Contains(err.Error(), "exists already") {
		t.Errorf("a second snapshot of one name gives %v", err)
	}
	must(t, rival.Close())
	if got := shell(t, store.Home.SnapshotsDir(), "stat -c %a .; ls -A; cd seeded; sha256sum --quiet -c SHA256SUMS"); got != "700\nseeded" {
		t.Errorf("the store holds %q", got)
	}

	opened, err := store.Open(t.Context(), "seeded")
	must(t, err)
	// The deletion waits for the clone, which is made just then.
	waiting := disk.WithWaiting(t.Context(), disk.Waiting{Notice: func(string) { expectSample(t, opened) }})
	if existed, err := store.Delete(waiting, "seeded"); !existed || err != nil {
		t.Fatal(existed, err)
	}
	if left := shell(t, store.Home.SnapshotsDir(), "ls -A"); left != "" {
		t.Errorf("the store still holds %q", left)
	}
	if _, err := store.Delete(t.Context(), ".."); err == nil {
		t.Error("a path is taken for a name")
	}
}

func TestOpenRefusesAChangedSnapshot(t *testing.T) {
	for script, want := range map[string]string{
		`sed -i 's/"dev"/"other"/' snapshot.json`:                         "does not match its checksum",
		`sed -i 's/"formatVersion": 2/"formatVersion": 3/' snapshot.json`: "use a newer raftup",
		"truncate -s -1 index.cbor":                                       "does not match its checksum",
		"rm SHA256SUMS":                                                   "is missing",
		"echo ROWS >$(grep -l rows data/*)":                               "does not match its checksum",
	} {
		store := newStore(t)
		draft := captureSample(t, store)
		must(t, errors.Join(store.Keep(t.Context(), draft, "seeded"), draft.Close()))
		shell(t, store.path("seeded"), script)
		if _, err := store.Open(t.Context(), "seeded"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after `%s`: %v", script, err)
		}
	}
}

// refusal also checks that nothing stays.
func refusal(t *testing.T, store Store, file []byte) error {
	t.Helper()
	imported, err := store.Import(t.Context(), bytes.NewReader(file), acceptAll)
	if err == nil {
		must(t, imported.Close())
	}
	if left, _ := filepath.Glob(string(store.Home) + "/*/*"); len(left) > 0 {
		t.Fatalf("%q is left after %v", left, err)
	}
	return err
}

func unpack(t testing.TB, file []byte) []byte {
	unpacker, err := zstd.NewReader(bytes.NewReader(file))
	must(t, err)
	defer unpacker.Close()
	archive, err := io.ReadAll(unpacker)
	must(t, err)
	return archive
}

func pack(t testing.TB, archive []byte) []byte {
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	must(t, err)
	return packer.EncodeAll(archive, nil)
}

func TestImportRefusesAChangedFile(t *testing.T) {
	file, store := export(t, captureSample(t, newStore(t))), newStore(t)
	must(t, refusal(t, store, file))
	for i := len(file) - 1; i >= 0; i -= 7 {
		if err := refusal(t, store, file[:i]); !errors.Is(err, filetree.ErrDamaged) {
			t.Fatalf("cut off at %d of %d: %v", i, len(file), err)
		}
		flipped := slices.Clone(file)
		// The sixth byte only says how much memory to set aside.
		if flipped[i] ^= 0x10; i != 5 && refusal(t, store, flipped) == nil && !bytes.Equal(unpack(t, flipped), unpack(t, file)) {
			t.Fatalf("a change of byte %d is accepted", i)
		}
	}
	// zstd's own checksum does not help against a change that is packed again.
	archive := unpack(t, file)
	for _, change := range [][2]string{{"rows", "ROWS"}, {`"dev"`, `"DEV"`}, {"/etc/hosts", "/etc/HOSTS"}, {"10.96.0.0", "10.97.0.0"}} {
		if err := refusal(t, store, pack(t, bytes.Replace(archive, []byte(change[0]), []byte(change[1]), 1))); !errors.Is(err, filetree.ErrDamaged) {
			t.Errorf("with %q: %v", change, err)
		}
	}
	newer := pack(t, bytes.Replace(archive, []byte(`"formatVersion": 2`), []byte(`"formatVersion": 3`), 1))
	if _, isNewer := errors.AsType[*disk.NewerFormatError](refusal(t, store, newer)); !isNewer {
		t.Error("a newer format is not named as such")
	}
	if refusal(t, store, append(file, "more"...)) == nil {
		t.Error("bytes after the end are accepted")
	}
	var other bytes.Buffer
	must(t, tar.NewWriter(&other).AddFS(os.DirFS("testdata")))
	for _, foreign := range [][]byte{[]byte("kind: Cluster\n"), other.Bytes(), pack(t, other.Bytes())} {
		if err := refusal(t, store, foreign); err == nil || !strings.Contains(err.Error(), "it is not a file that") {
			t.Errorf("another kind of file gives %v", err)
		}
	}
}

func TestImportRefusesWhatLeadsToTheHost(t *testing.T) {
	withParents := func(last filetree.Entry) (entries []filetree.Entry) {
		for dir := filepath.Dir(last.Path); dir != "."; dir = filepath.Dir(dir) {
			entries = append(entries, filetree.Entry{Path: dir, Kind: filetree.Folder})
		}
		slices.Reverse(entries)
		return append(entries, last)
	}
	const node = "nodes/worker-1"
	for _, path := range []string{
		"authority", "authority/ca.pem", "images/blobs/one", "nodes", node, node + "/etc", node + "/var", node + "/opt/cni", node + "/var/log/raftup/agent.log",
		node + "/var/lib/raftup-node/credentials", node + "/var/lib/raftup-node/node.json", node + "/var/lib/raftup-node/volume-records/a.json",
	} {
		crafted := &Snapshot{Manifest: NewManifest(sampleCluster(), time.Now()), tree: &filetree.Tree{Entries: withParents(filetree.Entry{Path: path, Kind: filetree.Symlink, Target: "/etc"})}}
		if err := refusal(t, newStore(t), export(t, crafted)); err == nil || !strings.Contains(err.Error(), "outside") {
			t.Errorf("a link at %s gives %v", path, err)
		}
	}
	for _, path := range []string{"cluster.json", "tunnel-key.json", "run/cgroup.json", "nodes/other/file", "images/programs/rowan/pause"} {
		crafted := &Snapshot{Manifest: NewManifest(sampleCluster(), time.Now()), tree: &filetree.Tree{Entries: withParents(filetree.Entry{Path: path, Kind: filetree.File})}}
		if err := refusal(t, newStore(t), export(t, crafted)); err == nil || !strings.Contains(err.Error(), "not part of a cluster") {
			t.Errorf("a file at %s gives %v", path, err)
		}
	}
	for name, change := range map[string]func(*spec.Cluster){
		"release": func(c *spec.Cluster) { c.Release = "../../../tmp" },
		"node":    func(c *spec.Cluster) { c.Nodes[1].Name = "../x" },
		"address": func(c *spec.Cluster) { c.Nodes[1].Address = netip.MustParseAddr("192.0.2.1") },
		"none":    func(c *spec.Cluster) { c.Nodes = nil },
	} {
		crafted := &Snapshot{Manifest: NewManifest(sampleCluster(), time.Now()), tree: new(filetree.Tree)}
		if change(&crafted.Manifest.Cluster); refusal(t, newStore(t), export(t, crafted)) == nil {
			t.Errorf("a bad manifest is accepted: %s", name)
		}
	}
}
