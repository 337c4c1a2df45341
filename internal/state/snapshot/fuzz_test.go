package snapshot

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
)

// FuzzImport gives the header its right checksums, so that changes get past them.
func FuzzImport(f *testing.F) {
	sample := captureSample(f, newStore(f))
	seed, err := newHeader(sample.Manifest, sample.tree)
	must(f, err)
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	must(f, sample.tree.Export(f.Context(), archive))
	must(f, archive.Close())
	f.Add(seed.manifest, seed.index, content.Bytes())
	f.Add(seed.manifest, []byte{}, []byte{})

	f.Fuzz(func(t *testing.T, manifest, index, content []byte) {
		header := header{manifest: manifest, index: index}
		header.checksums = []byte(header.sum())
		var file bytes.Buffer
		archive := tar.NewWriter(&file)
		must(t, header.writeTo(archive))
		must(t, archive.Flush())
		file.Write(content)
		importAndRestore(t, bytes.NewReader(pack(t, file.Bytes())))
	})
}

// FuzzImportFile changes the packed bytes.
func FuzzImportFile(f *testing.F) {
	f.Add(export(f, captureSample(f, newStore(f))))
	f.Fuzz(func(t *testing.T, file []byte) { importAndRestore(t, bytes.NewReader(file)) })
}

// importAndRestore wants no panic, nothing made outside the cluster's folder, and no tie to the host.
func importAndRestore(t *testing.T, file io.Reader) {
	store := newStore(t)
	target := store.Home.Cluster("copy").Dir
	must(t, os.MkdirAll(target, 0o700))
	if imported, err := store.Import(t.Context(), file, acceptAll); err == nil {
		clone, _ := imported.Plan(spec.Cluster{Name: "copy"})
		for _, node := range clone.Cluster.Nodes {
			if len(clone.Cluster.Effective(node).Mounts)+len(clone.Cluster.Ports)+len(clone.Cluster.Machines)+len(clone.Cluster.Kubeconfigs) > 0 {
				t.Errorf("the clone is %+v", clone.Cluster)
			}
		}
		_ = imported.Restore(t.Context(), target) // The filesystem may refuse an attribute or a size.
		must(t, imported.Close())
	}
	if made, _ := filepath.Glob(string(store.Home) + "/*/*"); len(made) != 1 {
		t.Errorf("the state folder holds %q", made)
	}
}
