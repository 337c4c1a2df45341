package images

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
)

// architecturesOf gives each chosen node's, but for a machine that has yet to register.
// It asks the API only if one may have another than this computer.
func architecturesOf(ctx context.Context, folder home.Cluster, described *spec.Cluster, options LoadOptions) (map[string]string, error) {
	byNode := map[string]string{}
	var unknown []string
	for _, node := range described.Members() {
		if len(options.Nodes) > 0 && !slices.Contains(options.Nodes, node.Name) {
			continue
		} else if !described.Detached && (described.Machine(node.Name) == nil || node.Software.Release == described.Release) {
			byNode[node.Name] = runtime.GOARCH
		} else {
			unknown = append(unknown, node.Name)
		}
	}
	if len(unknown) == 0 || options.Platform != nil {
		return byNode, nil
	}
	api, err := cluster.APIClient(folder)
	if err != nil {
		return nil, err
	}
	nodes, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("ask for the machines' architectures (see `raftup status`, or give --platform): %w", err)
	}
	for _, node := range nodes.Items {
		if architecture := node.Status.NodeInfo.Architecture; architecture != "" && slices.Contains(unknown, node.Name) {
			byNode[node.Name] = architecture
		}
	}
	return byNode, nil
}

// wantedArchitectures has this computer's first, since a list of images shows the first one's ID.
func (l *load) wantedArchitectures() []string {
	wanted := slices.Compact(slices.Sorted(maps.Values(l.architectures)))
	if own := slices.Index(wanted, runtime.GOARCH); own > 0 {
		wanted[0], wanted[own] = wanted[own], wanted[0]
	}
	return wanted
}

// checkNoneKeepsEarlier refuses a load after which one name would be the new build on some nodes, and the old one on others.
func checkNoneKeepsEarlier(before, staged store.Catalog, architectures map[string]string) error {
	for _, node := range slices.Sorted(maps.Keys(architectures)) {
		for _, added := range staged {
			if _, runs := added.PinOn(architectures[node]); !runs && len(before.Named(added.Name).Pins(node, architectures[node])) > 0 {
				return fmt.Errorf("%s has no image for %s, so %s would go on running the one that it has: load an image with both platforms, or choose the nodes with --node",
					added.Name, architectures[node], node)
			}
		}
	}
	return nil
}
