package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// Summary is a stored snapshot's line in the list.
type Summary struct {
	Name string `json:"name"`
	// Problem says why the rest is unknown.
	Problem    string    `json:"problem,omitempty"`
	Cluster    string    `json:"cluster,omitempty"`
	Created    time.Time `json:"created,omitzero"`
	NodeCount  int       `json:"nodeCount"`
	Kubernetes string    `json:"kubernetes,omitempty"`
	// Build is as in spec.Software.
	Build      string `json:"-"`
	DataBytes  int64  `json:"dataBytes"`
	ImageBytes int64  `json:"imageBytes"`
}

// List describes the stored snapshots by name. It does not verify them.
func (s Store) List() ([]Summary, error) {
	entries, err := os.ReadDir(s.Home.SnapshotsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	summaries := []Summary{}
	for _, entry := range entries {
		if entry.IsDir() && ValidateName(entry.Name()) == nil {
			summaries = append(summaries, s.summarize(entry.Name()))
		}
	}
	return summaries, nil
}

func (s Store) summarize(name string) Summary {
	stored := Snapshot{dir: s.path(name)}
	data, err := stored.readPart(part{name: manifestName, limit: maxManifestSize})
	var manifest Manifest
	if err == nil {
		manifest, err = parseManifest(data)
	}
	if err != nil {
		return Summary{Name: name, Problem: err.Error()}
	}
	return Summary{
		Name: name, Cluster: manifest.Cluster.Name, Created: manifest.Created, NodeCount: len(manifest.Cluster.Nodes),
		Kubernetes: manifest.Cluster.KubernetesVersion, Build: manifest.Cluster.KubernetesBuild, DataBytes: manifest.DataBytes, ImageBytes: manifest.ImageBytes,
	}
}
