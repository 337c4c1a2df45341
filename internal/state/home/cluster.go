package home

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
)

const specName = "cluster.json"

// Cluster is a cluster's folder.
type Cluster struct {
	Home Home
	Name string
	Dir  string
}

// SpecFile holds the cluster's description.
func (c Cluster) SpecFile() string { return filepath.Join(c.Dir, specName) }

// Kubeconfig holds an administrator's credentials, for its owner's use.
func (c Cluster) Kubeconfig() string { return filepath.Join(c.Dir, "kubeconfig") }

// AuthorityDir holds the certificate authorities and the token signing key.
func (c Cluster) AuthorityDir() string { return filepath.Join(c.Dir, "authority") }

// TunnelKey is the hub's WireGuard key, made when the first machine is enrolled.
func (c Cluster) TunnelKey() string { return filepath.Join(c.Dir, "tunnel-key.json") }

// ImagesDir holds the images that were loaded into the cluster.
func (c Cluster) ImagesDir() string { return filepath.Join(c.Dir, "images") }

// RegistryDir holds the images that were pushed to the cluster's own registry.
func (c Cluster) RegistryDir() string { return filepath.Join(c.Dir, "registry") }

// Twin is the folder that takes the cluster's place when a snapshot is restored, and then holds what was replaced.
func (c Cluster) Twin() Cluster {
	c.Dir = filepath.Join(string(c.Home), "restoring", c.Name)
	return c
}

// UnprovenFile is there while the folder is a snapshot's copy for a restore, and has not yet run.
func (c Cluster) UnprovenFile() string { return filepath.Join(c.Dir, "unproven") }

// Unproven reports whether it is.
func (c Cluster) Unproven() bool { return exists(c.UnprovenFile()) }

// VolumeHoldsDir is every sandbox's nodefs.VolumeHoldsDir.
func (c Cluster) VolumeHoldsDir() string { return filepath.Join(c.Dir, "volume-holds") }

// ReadableDir holds what the cluster's creator may read without root. It lies
// outside the cluster's folder, which nobody else can enter.
func (c Cluster) ReadableDir() string { return filepath.Join(string(c.Home), "readable", c.Name) }

// FromWithin gives the paths for a process that works in the folder. They outlast its being renamed.
func (c Cluster) FromWithin() Cluster {
	c.Dir = "."
	return c
}

// RunDir holds what is true of one run only. It is emptied at each start.
func (c Cluster) RunDir() string { return filepath.Join(c.Dir, "run") }

// CgroupFile records the cgroups of the current or last run.
func (c Cluster) CgroupFile() string { return filepath.Join(c.RunDir(), "cgroup.json") }

// KeeperRelease is a link to the release from which init starts the keeper.
func (c Cluster) KeeperRelease() string { return filepath.Join(c.RunDir(), "keeper-release") }

// InitRelease is a link to the release that the run began with, and that ends it when the host shuts down.
func (c Cluster) InitRelease() string { return filepath.Join(c.RunDir(), "init-release") }

// BackupsDir holds the daily backups, and those made before upgrades.
func (c Cluster) BackupsDir() string { return filepath.Join(c.Dir, "backups") }

// ReserveFile holds back some of the disk for when that is full.
func (c Cluster) ReserveFile() string { return filepath.Join(c.Dir, "reserve") }

// Hub is where the cluster's own mount namespace has its network namespace.
func (c Cluster) Hub() string { return filepath.Join(c.RunDir(), "netns") }

// Socket is where the keeper listens.
func (c Cluster) Socket() string { return filepath.Join(c.RunDir(), "keeper.sock") }

// Init is the cluster's pid 1.
func (c Cluster) Init() process.Record { return c.record("init", "keeper") }

// Keeper is the cluster's long-lived process.
func (c Cluster) Keeper() process.Record { return c.record("keeper", "keeper") }

// Sandbox is the pid 1 of a node.
func (c Cluster) Sandbox(node string) process.Record {
	record := c.record("sandbox-"+node, "")
	record.LogFile = c.Node(node).Program(nodefs.Agent).LogFile
	return record
}

func (c Cluster) record(name, log string) process.Record {
	return process.Record{Name: name, RunDir: c.RunDir(), LogFile: filepath.Join(c.Dir, "logs", log+".log")}
}

// NodesDir holds the root folder of each node.
func (c Cluster) NodesDir() string { return filepath.Join(c.Dir, "nodes") }

// Node is the root folder of a node, as the host sees it.
func (c Cluster) Node(name string) nodefs.Root {
	return nodefs.Root(filepath.Join(c.NodesDir(), name))
}

// NotFoundError reports a cluster that does not exist.
type NotFoundError struct{ Name string }

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("there is no cluster named %q: see `raftup list`, or make it with `raftup create --name %s`", e.Name, e.Name)
}

// Detached reports whether the cluster runs on machines alone, and the folder only leads there.
func (c Cluster) Detached() bool {
	cluster, err := c.Load()
	return err == nil && cluster.Detached
}

// PausedFile is there from a pause's beginning until the cluster is resumed.
func (c Cluster) PausedFile() string { return filepath.Join(c.RunDir(), "paused") }

// Paused reports whether the cluster is.
func (c Cluster) Paused() bool { return exists(c.PausedFile()) && c.Init().Running() }

// RefusePaused fails if it is.
func (c Cluster) RefusePaused() error {
	if c.Paused() {
		return fmt.Errorf("cluster %[1]q is paused: resume it with `raftup resume --name %[1]s`", c.Name)
	}
	return nil
}

// RequireRunning fails unless the cluster's init runs and is not paused, or it needs none.
func (c Cluster) RequireRunning() error {
	if !c.Init().Running() && !c.Detached() {
		return fmt.Errorf("cluster %[1]q is stopped: start it with `raftup start --name %[1]s`", c.Name)
	}
	return c.RefusePaused()
}

// CheckOwned refuses a folder that raftup did not make. The description is
// written first and removed last, so without it nothing else can be there.
func (c Cluster) CheckOwned() error {
	if _, err := os.Lstat(c.SpecFile()); err == nil {
		return nil
	}
	entries, err := os.ReadDir(c.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "."+specName) {
			return fmt.Errorf("%s has no %s, so it is not raftup's to remove: move it away by hand", c.Dir, specName)
		}
	}
	return nil
}

// Remove deletes the folder, the description last, so that an interrupted
// removal still shows in the list of clusters.
func (c Cluster) Remove() error {
	if err := disk.RemoveTree(c.ReadableDir()); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == specName {
			continue
		}
		if err := disk.RemoveTree(filepath.Join(c.Dir, entry.Name())); err != nil {
			return err
		}
	}
	// A power cut must not bring back files that no description claims.
	if err := disk.Sync(c.Dir); err != nil {
		return err
	}
	return disk.Discard(c.Dir)
}
