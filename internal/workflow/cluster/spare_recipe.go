package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/resolver"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

const (
	recipeFormat = 1
	// spareName stands in for the name that a spare will get.
	spareName = "spare"
)

// recipe is the part of a request that a spare is made from.
type recipe struct {
	FormatVersion          int                         `json:"formatVersion"`
	Cluster                spec.Cluster                `json:"cluster"`
	From                   string                      `json:"from,omitempty"`
	WorkersGiven           bool                        `json:"workersGiven,omitempty"`
	CNIManifests           []unstructured.Unstructured `json:"cniManifests,omitempty"`
	ScheduleOnControlPlane bool                        `json:"scheduleOnControlPlane,omitempty"`
	KubernetesVersion      string                      `json:"kubernetesVersion,omitempty"`
	KubernetesFrom         string                      `json:"kubernetesFrom,omitempty"`
	KubernetesMirror       string                      `json:"kubernetesMirror,omitempty"`
	ImageMinor             uint                        `json:"imageMinor,omitempty"`
}

func recipeOf(state home.Home, request *config.Request, source Source) (recipe, error) {
	// A replacement starts in another folder.
	if _, err := os.Stat(source.Name); err == nil && source.Name != "-" && !(snapshot.Store{Home: state}).Has(source.Name) {
		source.Name = config.FlagPath(source.Name)
	}
	cluster, err := request.Cluster.Copy()
	wish := request.Kubernetes
	return recipe{
		FormatVersion: recipeFormat, Cluster: asSpare(*cluster), From: source.Name, WorkersGiven: request.WorkersGiven && source.Name != "",
		CNIManifests: request.CNIManifests, ScheduleOnControlPlane: request.ScheduleOnControlPlane,
		KubernetesVersion: wish.Version, KubernetesFrom: wish.From, KubernetesMirror: wish.Mirror, ImageMinor: request.ImageMinor,
	}, err
}

func loadRecipe(slot home.Slot) (*recipe, error) {
	return disk.ReadJSON[recipe](slot.RecipeFile(), recipeFormat)
}

func (r recipe) request() *config.Request {
	return &config.Request{
		Cluster: r.Cluster, WorkersGiven: r.WorkersGiven, CNIManifests: r.CNIManifests, ScheduleOnControlPlane: r.ScheduleOnControlPlane, ImageMinor: r.ImageMinor,
		Kubernetes: kubebuild.Wish{Version: r.KubernetesVersion, From: r.KubernetesFrom, Mirror: r.KubernetesMirror},
	}
}

// asSpare leaves out what no node knows of, and a create therefore settles when it takes a spare.
func asSpare(cluster spec.Cluster) spec.Cluster {
	if !cluster.KindNames {
		cluster.Name = spareName
	}
	cluster.ID, cluster.Created, cluster.Complete = "", time.Time{}, false
	cluster.API.Port, cluster.Ports = 0, nil
	cluster.Autostart, cluster.RemoveOnStop, cluster.Monitor = false, false, false
	return cluster
}

// stamp is the same for two plans only if their clusters could not be told apart.
func (c *creation) stamp() string {
	all := struct {
		Cluster      spec.Cluster
		Origin       snapshot.Manifest
		CNIManifests []unstructured.Unstructured
		Surroundings []string
	}{asSpare(*c.Spec), c.origin, c.request.CNIManifests, slices.Concat(caller.Outlook(), ownNamespaces(), resolver.OfHost(nil).SearchDomains(), c.mountedFiles())}
	encoded, _ := json.Marshal(all) // It has all been read from JSON.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// ownNamespaces are those that a cluster takes from the command that starts it.
func ownNamespaces() (names []string) {
	for _, kind := range []string{"net", "mnt", "pid"} {
		name, _ := os.Readlink("/proc/self/ns/" + kind) // Without /proc, no cluster starts.
		names = append(names, name)
	}
	return names
}

// mountedFiles identifies what the nodes mount, and dates the files in there that a program's arguments name.
func (c *creation) mountedFiles() (marks []string) {
	for _, node := range c.Spec.Members() {
		for _, mount := range node.Mounts {
			for _, path := range append(c.pathsInArguments(node, mount), mount.HostPath) {
				var info unix.Stat_t
				_ = unix.Stat(path, &info) // One that is missing has zeros.
				if info.Mode&unix.S_IFMT != unix.S_IFREG {
					info.Size, info.Mtim = 0, unix.Timespec{}
				}
				marks = append(marks, fmt.Sprint(path, info.Dev, info.Ino, info.Size, info.Mtim))
			}
		}
	}
	return marks
}

// pathsInArguments returns the host's paths that a node's programs are given through a mount.
func (c *creation) pathsInArguments(node spec.Node, mount spec.Mount) (paths []string) {
	settings := c.Spec.Kubernetes
	for _, arg := range slices.Concat(settings.EtcdArgs, settings.APIServerArgs, settings.ControllerManagerArgs, settings.SchedulerArgs, settings.ProxyArgs, node.KubeletArgs) {
		if _, value, _ := strings.Cut(arg, "="); isWithin(value, mount.NodePath) {
			paths = append(paths, mount.HostPath+strings.TrimPrefix(value, mount.NodePath))
		}
	}
	return paths
}

func isWithin(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// checkSpareReach refuses a writable mount or a port of the host that a spare might use unasked, since it runs beside the cluster that has the same.
func (c *creation) checkSpareReach(context.Context) error {
	for _, node := range c.Spec.Members() {
		hasPods := c.recipe.From != "" || len(c.request.CNIManifests) > 0 ||
			slices.ContainsFunc(node.Mounts, func(mount spec.Mount) bool {
				return isWithin(mount.NodePath, nodefs.StaticPodDir) || isWithin(nodefs.StaticPodDir, mount.NodePath)
			})
		if hasPods && len(c.Spec.HostPorts) > 0 {
			return fmt.Errorf("a spare's pods could write to port %d of this computer while the cluster before it still does: "+
				"leave that out, also of a snapshot's cluster, and use `raftup port add --host-port` after create", c.Spec.HostPorts[0])
		}
		for _, mount := range node.Mounts {
			isNodes := slices.ContainsFunc([]string{"/etc", "/opt", "/run", "/tmp", "/var"}, func(own string) bool { return isWithin(mount.NodePath, own) })
			if !mount.ReadOnly && (hasPods || isNodes || len(c.pathsInArguments(node, mount)) > 0) {
				return fmt.Errorf("a spare could write to %q while the cluster before it still does: make that mount read-only, or leave it out and use `raftup mount add` after create", mount.HostPath)
			}
		}
	}
	return nil
}
