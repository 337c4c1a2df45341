package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"raftup.dev/raftup/internal/linux/disk"
)

// Check finds and mends what a power cut has done to the node's images. It works once after each boot, and should end before the kubelet starts.
func Check(ctx context.Context, config Config) error {
	return withHolder(ctx, config, func(ctx context.Context, h holder) error { return h.checkOnce(ctx) })
}

// checkOnce comes before any new seal, since only then does a missing one mean a new layer.
func (h holder) checkOnce(ctx context.Context) error {
	if _, err := os.Stat(h.config.CheckedFile); err == nil {
		return nil
	}
	layers, err := h.listLayers(ctx)
	if err != nil {
		return err
	}
	layers = slices.DeleteFunc(layers, func(layer snapshots.Info) bool { return sealHolds(layer.Labels[sealLabel]) })
	for _, layer := range layers {
		if err := h.label(ctx, layer.Name, damaged); err != nil && !errdefs.IsNotFound(err) {
			return err
		}
	}
	if len(layers) > 0 {
		_, _ = h.awaitPins(ctx) // Without the registry, the layers that the node has copies of are still mended.
	}
	used, err := h.settleAll(ctx, true)
	if err != nil {
		return err
	}
	// If an earlier check failed, containers may run on the replaced folders by now, and pulls be under way.
	running, err := h.client.TaskService().List(ctx, new(tasks.ListTasksRequest))
	if err == nil && len(running.Tasks) == 0 {
		h.removeUnused(ctx, slices.DeleteFunc(layers, func(layer snapshots.Info) bool { return used[layer.Name] }))
		err = errors.Join(disk.RemoveTree(h.config.ScrapDir), disk.RemoveTree(h.config.OffersDir))
	}
	return errors.Join(err, os.WriteFile(h.config.CheckedFile, nil, 0o600))
}

// settleAll returns the layers that images have. One image's failure does not hold back the others.
func (h holder) settleAll(ctx context.Context, withMetadata bool) (used map[string]bool, err error) {
	records, err := h.client.ImageService().List(ctx)
	used, settled := map[string]bool{}, map[digest.Digest]bool{}
	for _, record := range records {
		if settled[record.Target.Digest] {
			continue
		}
		var failure error
		if withMetadata {
			failure = h.mendMetadata(ctx, record)
		}
		if _, diffs, err := h.layersOf(ctx, record); err == nil {
			for _, id := range identity.ChainIDs(diffs) {
				used[id.String()] = true
			}
		}
		// Another of its names may lead to a registry that has it.
		if failure = cmp.Or(failure, h.settle(ctx, record, false)); failure != nil {
			slog.Warn("cannot make sure that an image is whole", "image", record.Name, "error", failure)
		}
		settled[record.Target.Digest] = failure == nil
	}
	return used, err
}

// removeUnused removes what a pull left when the power failed, since the next pull would build on it.
func (h holder) removeUnused(ctx context.Context, layers []snapshots.Info) {
	slices.SortFunc(layers, func(a, b snapshots.Info) int { return b.Created.Compare(a.Created) })
	for _, layer := range layers {
		_ = h.layers().Remove(ctx, layer.Name) // If it stays, it is mended once an image has it.
	}
}

// SealPulls seals each image that the kubelet pulls, until ctx ends.
func SealPulls(ctx context.Context, config Config) error {
	ctx, cancel := context.WithCancel(namespaces.WithNamespace(ctx, kubernetesNamespace))
	defer cancel()
	client, err := connect(ctx, config.ContainerdSocket)
	if err != nil {
		return err
	}
	defer client.Close()
	events, failed := client.Subscribe(ctx, `topic=="/images/create"`, `topic=="/images/update"`)
	for {
		if err := withHolder(ctx, config, func(ctx context.Context, h holder) error { return h.sealNew(ctx) }); err != nil {
			return err
		}
		select {
		case <-events:
		case err := <-failed:
			return cmp.Or(err, errors.New("containerd has ended its events"))
		}
		// One pull has several events, and its pod should get the disk first.
		for quiet := time.After(sealDelay); quiet != nil; {
			select {
			case <-events:
			case <-quiet:
				quiet = nil
			}
		}
	}
}

const sealDelay = time.Second

func (h holder) sealNew(ctx context.Context) error {
	if err := h.checkOnce(ctx); err != nil {
		return err
	}
	layers, err := h.listLayers(ctx)
	if slices.ContainsFunc(layers, func(layer snapshots.Info) bool {
		return layer.Labels[sealLabel] == "" || layer.Labels[sealLabel] == damaged
	}) {
		_, err = h.settleAll(ctx, false)
	}
	return err
}
