// Package node is the agent's volume service: it advertises the node's plugins
// and space, acts on the HostVolumes placed there, and runs the CSI driver.
package node

import (
	"context"
	"log/slog"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/driver"
	"raftup.dev/raftup/internal/volume/local"
)

// Config is what the service needs from the agent.
type Config struct {
	local.Config
	// REST holds the agent's credentials. KubeletREST holds the kubelet's, which may read the node's pods and no others.
	REST, KubeletREST *rest.Config
	KubeletDir        string
	// Opened is given the node's volumes.
	Opened func(*local.Volumes)
}

// Run serves until the context ends. Pods get existing volumes even while the
// API server, the operator or the HostVolume CRD is absent.
func Run(ctx context.Context, config Config) error {
	api, err := volume.NewClient(config.REST)
	if err != nil {
		return err
	}
	pods, err := volume.NewClient(config.KubeletREST)
	if err != nil {
		return err
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry))
	defer queue.ShutDown()
	config.MountsChanged = queue.Add
	volumes, err := local.Open(config.Config)
	if err != nil {
		return err
	}
	defer volumes.Close()
	config.Opened(volumes)
	advertiser, err := newAdvertiser(api, config.Node, volumes)
	if err != nil {
		return err
	}
	reconciler := &reconciler{api: api, node: advertiser, volumes: volumes, queue: queue}

	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { restore(ctx, volumes) })
	tasks.Go(func() { advertiser.run(ctx) })
	tasks.Go(func() { reconciler.run(ctx) })
	return driver.Serve(ctx, config.KubeletDir, config.Node, volumes, pods)
}

// restore handles each volume by itself, so one broken plugin spoils no other.
func restore(ctx context.Context, volumes *local.Volumes) {
	records, err := volumes.List()
	if err != nil {
		slog.Error("cannot read some volume records", "error", err)
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for _, record := range records {
		tasks.Go(func() {
			if err := volumes.Restore(ctx, record.ID); err != nil {
				slog.Warn("cannot restore a volume", "namespace", record.Namespace, "name", record.Name, "error", err)
			}
		})
	}
}
