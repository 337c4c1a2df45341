package backup

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

const exampleManifest = `{"formatVersion": 1, "created": "2026-01-02T03:04:05Z",
"cluster": {"formatVersion": 1, "name": "rack", "id": "id", "nodes": [{"name": "control-plane", "role": "control-plane"}]},
"machines": [{"name": "gpu-01", "role": "worker", "lanAddress": "192.0.2.1"}],
"files": {"authority/ca.crt": "YQ==", "tunnel-key.json": "YQ==", "images/catalog.json": ""}}`

// FuzzManifest wants a backup to name no path outside its cluster's folder.
func FuzzManifest(f *testing.F) {
	snapshot := database()
	fuzz.Check(f, 500, []string{exampleManifest}, func(t *testing.T, manifest string) {
		backup, err := open(t, zipped(t, map[string][]byte{manifestName: []byte(manifest), databaseName: snapshot}))
		if err != nil {
			if manifest == exampleManifest {
				t.Fatal(err)
			}
			return
		}
		names := append(slices.Collect(maps.Keys(backup.Files)), backup.Cluster.Name)
		for _, node := range backup.Cluster.Nodes {
			names = append(names, node.Name)
		}
		for _, name := range names {
			if !filepath.IsLocal(name) || filepath.Clean(name) != name {
				t.Errorf("accepted the path %q", name)
			}
		}
	})
}

// FuzzFile wants damage to be refused, or else to have changed nothing that is restored.
func FuzzFile(f *testing.F) {
	var want Manifest
	must(f, json.Unmarshal([]byte(exampleManifest), &want))
	want.Cluster.Machines = want.Machines
	snapshot := database()
	whole := zipped(f, map[string][]byte{manifestName: []byte(exampleManifest), databaseName: snapshot})
	fuzz.Check(f, 500, []string{string(whole)}, func(t *testing.T, file string) {
		backup, err := open(t, []byte(file))
		if err != nil {
			return
		}
		var copied bytes.Buffer
		if must(t, backup.CopyDatabase(&copied)); !bytes.Equal(copied.Bytes(), snapshot) || !reflect.DeepEqual(backup.Manifest, want) {
			t.Fatalf("got %d bytes and %+v", copied.Len(), backup.Manifest)
		}
	})
}
