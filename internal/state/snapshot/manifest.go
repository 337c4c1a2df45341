// Package snapshot stores the files of a cluster under a name or in one file, and reads them back.
package snapshot

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
	"raftup.dev/raftup/internal/state/spec"
)

// FormatVersion covers all parts of a snapshot, stored or in a file.
const FormatVersion = 2

// firstScrubbedFormat is the first without its origin's credentials.
const firstScrubbedFormat = 2

// The parts of a snapshot, in the order that a file has them.
const (
	manifestName  = "snapshot.json"
	indexName     = "index.cbor"
	checksumsName = "SHA256SUMS"
	dataName      = "data"
)

const maxManifestSize = 4 << 20

// Manifest says what a snapshot was made of.
type Manifest struct {
	FormatVersion int       `json:"formatVersion"`
	Created       time.Time `json:"created"`
	// Architecture is the processor's that the images are for, as Go names it.
	Architecture string `json:"architecture"`
	// Cluster has no machines or kubeconfigs.
	Cluster spec.Cluster `json:"cluster"`
	// Machines names the enrolled machines, whose Hosts and Nodes are still among the objects.
	Machines []string `json:"machines,omitempty"`
	// DataBytes is what a clone needs for itself, and ImageBytes what it can share.
	DataBytes  int64 `json:"dataBytes"`
	ImageBytes int64 `json:"imageBytes"`
}

// NewManifest leaves out all that would let a clone reach the cluster's machines, or its user's files.
func NewManifest(cluster spec.Cluster, now time.Time) Manifest {
	manifest := Manifest{FormatVersion: FormatVersion, Created: now.UTC().Truncate(time.Second), Architecture: runtime.GOARCH}
	for _, machine := range cluster.Machines {
		manifest.Machines = append(manifest.Machines, machine.Name)
	}
	cluster.Machines, cluster.TunnelPort, cluster.Kubeconfigs = nil, 0, nil
	// A clone begins with all its nodes on one release, even if an upgrade was under way.
	cluster.Upgrading, cluster.Nodes = false, slices.Clone(cluster.Nodes)
	for i := range cluster.Nodes {
		cluster.Nodes[i].Software = spec.Software{}
	}
	manifest.Cluster = cluster
	return manifest
}

// parseManifest looks at the version before all else, since a newer format may differ in any way.
func parseManifest(data []byte) (manifest Manifest, err error) {
	var header struct {
		FormatVersion int `json:"formatVersion"`
		Cluster       struct {
			FormatVersion int `json:"formatVersion"`
		} `json:"cluster"`
	}
	err = json.Unmarshal(data, &header)
	if header.FormatVersion > FormatVersion {
		return manifest, &disk.NewerFormatError{Path: "it", Found: header.FormatVersion, Newest: FormatVersion}
	} else if header.Cluster.FormatVersion > spec.FormatVersion {
		return manifest, &disk.NewerFormatError{Path: "its cluster", Found: header.Cluster.FormatVersion, Newest: spec.FormatVersion}
	}
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	if err == nil {
		err = manifest.validate()
	}
	if err != nil {
		return manifest, filetree.Damaged("%s: %w", manifestName, err)
	}
	return manifest, nil
}

// validate also checks what create chooses, which spec leaves alone.
func (m Manifest) validate() error {
	cluster, network := &m.Cluster, m.Cluster.Network
	if err := cluster.Validate(); err != nil {
		return err
	}
	misplaced := func(node spec.Node) bool {
		return !network.Nodes.Contains(node.Address) || !network.Pods.Contains(node.PodRange.Addr())
	}
	switch {
	case m.FormatVersion < 1:
		return errors.New("it has no version")
	case !release.IsID(cluster.Release) || strings.Contains(cluster.Release, "."):
		return fmt.Errorf("%q is not a release", cluster.Release)
	case cluster.Replicated:
		return ErrReplicated
	case cluster.ControlPlane().Role != spec.ControlPlane:
		return errors.New("the first node is not the control plane")
	case !network.Services.IsValid() || network.Domain == "" || slices.ContainsFunc(cluster.Nodes, misplaced):
		return errors.New("its network is incomplete")
	}
	for _, name := range m.Machines {
		if err := spec.ValidateMachineName(name); err != nil {
			return err
		}
	}
	return nil
}

// header is all of a snapshot but the content of its files, for which the index has the checksums.
type header struct{ manifest, index, checksums []byte }

type part struct {
	name    string
	content *[]byte
	limit   int64
}

func (h *header) parts() []part {
	return []part{{manifestName, &h.manifest, maxManifestSize}, {indexName, &h.index, filetree.MaxIndexSize}, {checksumsName, &h.checksums, 4096}}
}

// sum is in the format of sha256sum.
func (h *header) sum() string {
	return fmt.Sprintf("%x  %s\n%x  %s\n", sha256.Sum256(h.manifest), manifestName, sha256.Sum256(h.index), indexName)
}

func newHeader(manifest Manifest, tree *filetree.Tree) (h header, err error) {
	if h.manifest, err = json.MarshalIndent(manifest, "", "  "); err != nil {
		return h, err
	}
	h.manifest = append(h.manifest, '\n')
	if len(h.manifest) > maxManifestSize {
		return h, fmt.Errorf("the cluster's description is over the limit of %d MiB", maxManifestSize>>20)
	}
	h.index, err = tree.Index()
	h.checksums = []byte(h.sum())
	return h, err
}

// readHeader gets each part from read, and checks them all.
func readHeader(dataDir string, read func(part) ([]byte, error)) (manifest Manifest, tree *filetree.Tree, err error) {
	var h header
	for _, part := range h.parts() {
		if *part.content, err = read(part); err != nil {
			return manifest, nil, err
		}
		if part.name == manifestName {
			if manifest, err = parseManifest(h.manifest); err != nil {
				return manifest, nil, err
			}
		}
	}
	if string(h.checksums) != h.sum() {
		return manifest, nil, filetree.Damaged("%s or %s does not match its checksum", manifestName, indexName)
	}
	if tree, err = filetree.Parse(h.index, dataDir); err != nil {
		return manifest, nil, err
	}
	return manifest, tree, checkLayout(&manifest.Cluster, tree)
}

// ErrReplicated is why a snapshot holds only one control plane: it rewrites a single etcd's files.
var ErrReplicated = errors.New("snapshots are only for clusters that have always had one control plane: use `raftup backup` for this one")
