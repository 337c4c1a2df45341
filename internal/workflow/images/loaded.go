package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/home"
)

// parallelSyncs keeps a large cluster's nodes from all unpacking onto one disk at once.
const parallelSyncs = 8

// Loaded is how commands show a loaded image.
type Loaded struct {
	Name     string        `json:"name"`
	Digest   digest.Digest `json:"digest"`
	ID       digest.Digest `json:"id"`
	Platform string        `json:"platform"`
	Size     int64         `json:"sizeBytes"`
	Loaded   time.Time     `json:"loaded"`
	// Nodes is empty for all.
	Nodes []string `json:"nodes,omitempty"`
}

func describeImages(catalog store.Catalog) []Loaded {
	images := []Loaded{}
	for _, i := range catalog {
		images = append(images, Loaded{i.Name, i.Digest, i.ID, i.Platform, i.Size, i.Loaded, i.Nodes})
	}
	return images
}

// List returns a cluster's loaded images, oldest first.
func List(ctx context.Context, folder home.Cluster) ([]Loaded, error) {
	cluster, err := folder.Load()
	if err != nil {
		return nil, err
	}
	catalog, err := shelfOf(folder, cluster, nil).list(ctx)
	return describeImages(catalog), err
}

// Remove unloads all the named images or none. Stopped nodes drop them when they start.
func Remove(ctx context.Context, folder home.Cluster, names []string, report *progress.Reporter) error {
	cluster, err := folder.Load()
	if err := cmp.Or(err, folder.RefusePaused()); err != nil {
		return err
	}
	var fullNames []string
	for _, name := range names {
		parsed, err := image.ParseName(name)
		if err != nil {
			return err
		}
		fullNames = append(fullNames, parsed.String())
	}
	if err := shelfOf(folder, cluster, report).remove(ctx, fullNames); err != nil || !cluster.Detached && !folder.Init().Running() {
		return err
	}
	ctx, cancel := patience.Ensure(ctx)
	defer cancel()
	return report.Run(ctx, progress.Step{Title: "Removing from the nodes", Run: func(ctx context.Context) error {
		results, err := syncNodes(ctx, folder, nil, nil, report)
		for _, result := range results {
			if result.err != nil {
				err = errors.Join(err, fmt.Errorf("%s keeps them until it restarts: %w", result.node, result.err))
			}
		}
		return err
	}})
}

// nodeImages is one node's account of its images.
type nodeImages struct {
	node     string
	outcomes []image.Outcome
	err      error
}

// syncNodes makes the chosen nodes, or all, hold what the catalog says, and look for damage in the checked images.
func syncNodes(ctx context.Context, folder home.Cluster, chosen []string, checked store.Catalog, report *progress.Reporter) ([]nodeImages, error) {
	// Read now, so that a node that was added meanwhile is not missed.
	cluster, err := describe(ctx, folder)
	if err != nil {
		return nil, err
	}
	lacking, err := secureCopies(ctx, folder, cluster, report)
	if err != nil {
		return nil, err
	}
	var results []nodeImages
	nodes := cluster.Nodes
	for _, machine := range cluster.Enrolled() {
		nodes = append(nodes, machine.Node)
	}
	for _, node := range nodes {
		switch {
		case len(chosen) > 0 && !slices.Contains(chosen, node.Name):
		case node.Stopped:
			report.Printf("  %s is stopped, and catches up when it starts", node.Name)
		default:
			results = append(results, nodeImages{node: node.Name})
		}
	}
	var request agentapi.ImageSync
	for _, loaded := range checked {
		request.Check = append(request.Check, loaded.Digest)
	}
	var done atomic.Int32
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	sharing := newSharing(ctx, folder, cluster, results)
	for i := range results {
		group.Go(func() error {
			// One that has failed is not waited for twice.
			if failed := slices.IndexFunc(lacking, func(other nodeImages) bool { return other.node == results[i].node }); failed >= 0 {
				results[i] = lacking[failed]
			} else {
				results[i] = sharing.sync(ctx, results[i].node, request)
			}
			report.Detail("%d of %d", done.Add(1), len(results))
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("%w: some nodes lag behind until they restart, or until the next load-image", err)
	}
	return results, nil
}
