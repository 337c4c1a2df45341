package snapshot

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/snapshot/filetree"
	"raftup.dev/raftup/internal/state/spec"
)

// Paths in a cluster's folder. They are part of the format, so they do not follow package home.
const (
	addonsFile   = "addons.json"
	authorityDir = "authority"
	imagesDir    = "images"
	catalogFile  = imagesDir + "/catalog.json"
	blobsDir     = imagesDir + "/blobs"
	nodesDir     = "nodes"
)

// Paths in a node.
const (
	contentDir     = nodefs.ContentDir
	snapshotterDir = nodefs.SnapshotterDir
	layersDir      = snapshotterDir + "/snapshots"
	containersFile = nodefs.StateDir + "/containerd/io.containerd.metadata.v1.bolt/meta.db"
	kubeletKeysDir = nodefs.KubeletDir + "/pki"
)

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

// splitNode parts a path below nodes/ into the node and the path in it.
func splitNode(name string) (node, inside string, found bool) {
	rest, found := strings.CutPrefix(name, nodesDir+"/")
	node, inside, _ = strings.Cut(rest, "/")
	return node, "/" + inside, found
}

// belongs lists what a snapshot of any format may hold. The WireGuard key, for one, is not on it.
func belongs(cluster *spec.Cluster, name string) bool {
	if node, _, found := splitNode(name); found {
		return slices.ContainsFunc(cluster.Nodes, func(own spec.Node) bool { return own.Name == node })
	}
	return slices.Contains([]string{addonsFile, imagesDir, catalogFile, nodesDir}, name) || within(name, authorityDir) || within(name, blobsDir)
}

// treatment says how a path is captured, given the finished layers of all nodes.
func treatment(cluster *spec.Cluster, etcd etcdPaths, layers map[string]bool, name string) filetree.Treatment {
	_, inside, _ := splitNode(name)
	switch {
	case !belongs(cluster, name) || isCredential(etcd, name) || inside == nodefs.ScrapDir || inside == nodefs.OffersDir:
		return filetree.Skip
	case name == blobsDir || inside == contentDir || layers[name]:
		return filetree.Share
	case inside == nodefs.RecordsDir || inside == nodefs.LogDir:
		return filetree.Hollow
	case path.Dir(path.Dir(inside)) == layersDir:
		// This is what a container has written outside its volumes. A clone makes new containers.
		return filetree.Hollow
	}
	return filetree.Copy
}

// usedFromHost reports a path that raftup opens from outside the node, where a
// symbolic link would lead into the host. Any other link is only followed inside the node.
func usedFromHost(name string) bool {
	_, inside, inNode := splitNode(name)
	entered := []string{"/etc/cni/net.d", "/opt/cni/bin", "/root", "/var/tmp"}
	read := []string{nodefs.CredentialsDir, nodefs.RecordsDir, nodefs.LogDir, nodefs.VolumeRecordsDir}
	return !inNode || inside == "/" || path.Dir(inside) == nodefs.StateDir ||
		slices.ContainsFunc(slices.Concat(entered, read), func(dir string) bool { return within(dir, inside) }) ||
		slices.ContainsFunc(read, func(dir string) bool { return within(inside, dir) })
}

func checkLayout(cluster *spec.Cluster, tree *filetree.Tree) error {
	for i := range tree.Entries {
		entry := &tree.Entries[i]
		if !belongs(cluster, entry.Path) {
			return fmt.Errorf("the path %q is not part of a cluster", entry.Path)
		}
		plain := entry.Kind == filetree.Folder || entry.Kind == filetree.File || entry.Kind == filetree.HardLink
		if !plain && usedFromHost(entry.Path) {
			return fmt.Errorf("the path %q is a link or special file, and could lead outside the cluster's folder", entry.Path)
		}
	}
	return nil
}
