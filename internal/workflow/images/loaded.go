package images

import (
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
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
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
func List(folder home.Cluster) ([]Loaded, error) {
	if _, err := folder.Load(); err != nil {
		return nil, err
	}
	catalog, err := store.Store(folder.ImagesDir()).Catalog()
	return describeImages(catalog), err
}

// Remove unloads all the named images or none. Stopped nodes drop them when they start.
func Remove(ctx context.Context, folder home.Cluster, names []string, report *progress.Reporter) error {
	if _, err := folder.Load(); err != nil {
		return err
	}
	loaded := store.Store(folder.ImagesDir())
	unlock, err := loaded.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	before, err := loaded.Catalog()
	if err != nil {
		return err
	}
	after := before
	for _, name := range names {
		parsed, err := image.ParseName(name)
		if err != nil {
			return err
		}
		if len(before.Without(parsed.String())) == len(before) {
			return fmt.Errorf("no image named %s is loaded: see `raftup image list`", parsed)
		}
		after = after.Without(parsed.String())
	}
	if err := loaded.Save(after); err != nil {
		return err
	}
	if err := loaded.Collect(); err != nil || !folder.Init().Running() {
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
	cluster, err := folder.Load()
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
	for i := range results {
		group.Go(func() error {
			results[i].outcomes, results[i].err = rpc.Persist(ctx, "the keeper", folder.Init().Running, func() ([]image.Outcome, error) {
				return keeperapi.SyncImages.Call(ctx, keeperapi.Connect(folder), keeperapi.NodeImageSync{Node: results[i].node, ImageSync: request})
			})
			patience.Advanced(ctx)
			report.Detail("%d of %d", done.Add(1), len(results))
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("%w: some nodes lag behind until they restart, or until the next load-image", err)
	}
	return results, nil
}
