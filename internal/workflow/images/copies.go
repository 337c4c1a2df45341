package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// HandOver returns once every control plane that is a machine holds all the loaded images on its disk.
func HandOver(ctx context.Context, folder home.Cluster) error {
	cluster, err := describe(ctx, folder)
	if err != nil {
		return err
	}
	var failures []error
	for _, lacking := range copyToControlPlanes(ctx, folder, cluster, len(cluster.ControlPlaneMachines())) {
		failures = append(failures, fmt.Errorf("%s does not have the loaded images: %w", lacking.node, lacking.err))
	}
	return errors.Join(failures...)
}

// stragglersTime is how long the other control planes are waited for, once enough have a copy.
const stragglersTime = 3 * time.Second

var errStraggler = errors.New("it is slower than the others, or away")

// copyToControlPlanes returns the machines that have no copy yet.
func copyToControlPlanes(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, enough int) (lacking []nodeImages) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	machines, results := cluster.ControlPlaneMachines(), make(chan nodeImages)
	for _, machine := range machines {
		go func() { results <- syncNode(ctx, folder, cluster, machine.Name, agentapi.ImageSync{Copy: true}) }()
	}
	for range machines {
		if result := <-results; result.err != nil {
			lacking = append(lacking, nodeImages{node: result.node, err: cmp.Or(context.Cause(ctx), result.err)})
		} else if enough--; enough == 0 {
			time.AfterFunc(stragglersTime, func() { cancel(errStraggler) })
		}
	}
	return lacking
}

// secureCopies fails unless the change would outlast the loss of any one computer, the keeper's included.
// No node is told before, so none ever holds an image that a registry in its reach does not list. It returns the machines that have failed.
func secureCopies(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, report *progress.Reporter) (lacking []nodeImages, err error) {
	machines, needed := len(cluster.ControlPlaneMachines()), 1
	if cluster.Detached {
		needed = 2
	}
	lacking = copyToControlPlanes(ctx, folder, cluster, needed)
	if machines-len(lacking) < min(needed, machines) {
		return nil, fmt.Errorf("too few control planes have a copy of the images (see `raftup status`, and run this again): %s: %w", lacking[0].node, lacking[0].err)
	}
	for _, result := range lacking {
		report.Printf("  the control plane %s has no copy yet, and gets one when it can", result.node)
	}
	return slices.DeleteFunc(lacking, func(result nodeImages) bool { return errors.Is(result.err, errStraggler) }), nil
}

func syncNode(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, name string, request agentapi.ImageSync) nodeImages {
	server, mayReturn := "the keeper", folder.Init().Running
	if cluster.Detached {
		server, mayReturn = "every control plane", func() bool { return true }
	}
	outcomes, err := rpc.Persist(ctx, server, mayReturn, func() ([]image.Outcome, error) {
		return keeperapi.SyncImages.Call(ctx, keeperapi.Connect(folder), keeperapi.NodeImageSync{Node: name, ImageSync: request})
	})
	patience.Advanced(ctx)
	return nodeImages{name, outcomes, err}
}

// describe asks a detached cluster, which another computer may have changed.
func describe(ctx context.Context, folder home.Cluster) (*spec.Cluster, error) {
	cluster, err := folder.Load()
	if err != nil || !cluster.Detached {
		return cluster, err
	}
	stored, err := keeperapi.Describe.Call(ctx, keeperapi.Connect(folder), rpc.Nothing{})
	return stored.Cluster(), err
}
