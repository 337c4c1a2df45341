// Package home knows the layout of the state folder, and stores clusters in it.
package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Home is the absolute path of the state folder.
type Home string

// CacheDir holds the image layers that all clusters share.
func (h Home) CacheDir() string { return filepath.Join(string(h), "cache") }

// ReleasesDir holds one folder for each executable that a cluster runs.
func (h Home) ReleasesDir() string { return filepath.Join(string(h), "releases") }

// ReleaseDir holds one executable and its helpers.
func (h Home) ReleaseDir(id string) string { return filepath.Join(h.ReleasesDir(), id) }

// BuildsDir holds upstream's programs of other versions than the built-in one.
func (h Home) BuildsDir() string { return filepath.Join(string(h), "kubernetes") }

// SnapshotsDir holds one folder for each snapshot.
func (h Home) SnapshotsDir() string { return filepath.Join(string(h), "snapshots") }

func (h Home) clustersDir() string { return filepath.Join(string(h), "clusters") }

// Cluster returns the folder of a cluster, which need not exist. The name must be valid.
func (h Home) Cluster(name string) Cluster {
	return Cluster{Home: h, Name: name, Dir: filepath.Join(h.clustersDir(), name)}
}

// Clusters returns every cluster's folder, by name.
func (h Home) Clusters() ([]Cluster, error) {
	entries, err := os.ReadDir(h.clustersDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var clusters []Cluster
	for _, entry := range entries {
		if entry.IsDir() {
			clusters = append(clusters, h.Cluster(entry.Name()))
		}
	}
	return clusters, nil
}
