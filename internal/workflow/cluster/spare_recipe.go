package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/kubebuild"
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

func recipeOf(request *config.Request, source Source) (recipe, error) {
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
	}{asSpare(*c.Spec), c.origin, c.request.CNIManifests, slices.Concat(caller.Outlook(), ownNamespaces(), c.filesReadAtStart())}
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

// filesReadAtStart dates the host's files that a program's arguments name through a mount.
func (c *creation) filesReadAtStart() (dated []string) {
	settings := c.Spec.Kubernetes
	for _, node := range c.Spec.Members() {
		for _, arg := range slices.Concat(settings.EtcdArgs, settings.APIServerArgs, settings.ControllerManagerArgs, settings.SchedulerArgs, settings.ProxyArgs, node.KubeletArgs) {
			_, value, _ := strings.Cut(arg, "=")
			for _, mount := range node.Mounts {
				if rest, isBelow := strings.CutPrefix(value, mount.NodePath); !isBelow {
					continue
				} else if info, err := os.Stat(mount.HostPath + rest); err == nil && info.Mode().IsRegular() && !strings.Contains(arg, "log-path=") {
					dated = append(dated, fmt.Sprint(value, info.Size(), info.ModTime().UnixNano()))
				}
			}
		}
	}
	return dated
}
