// Package monitor follows Kubernetes and Slurm, and hands what it sees to sinks and a history.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/kube"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/sink"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// KubernetesSource reports pods, nodes, claims and events until the context ends.
type KubernetesSource interface {
	Watch(context.Context, state.Observer)
}

// SlurmSource lists jobs and nodes.
type SlurmSource interface {
	Jobs(context.Context) (slurm.Listing[*slurm.Job], error)
	Nodes(context.Context) (slurm.Listing[*slurm.Node], error)
	// EndedJobs returns slurm.ErrNoAccounting where past jobs are not recorded.
	EndedJobs(ctx context.Context, since, until time.Time) (slurm.Listing[*slurm.Job], error)
}

var (
	_ KubernetesSource = (*kube.Source)(nil)
	_ SlurmSource      = slurm.Commands{}
)

// Config is everything that Run needs.
type Config struct {
	Kubernetes KubernetesSource
	// Credentials are the Kubernetes source's, for the metrics on their expiry.
	Credentials rest.TLSClientConfig
	// Server is that source's, if the history may be another cluster's.
	Server history.Server
	// Scope is what the Kubernetes source was told to watch.
	Scope kube.Scope
	// Slurm is nil to leave Slurm alone.
	Slurm         SlurmSource
	SlurmInterval time.Duration

	Labels row.Labels
	// Interval is the time from one snapshot to the next.
	Interval time.Duration
	// Once ends the run after the first snapshot.
	Once       bool
	Sinks      sink.Config
	Retries    int
	ChunkBytes int

	// History is a file's path, or empty for no history.
	History   string
	Retention history.Retention

	Stdout io.Writer
	Log    *slog.Logger
}

// DefaultSlurmTimeout ends a Slurm command that hangs.
const DefaultSlurmTimeout = 30 * time.Second

// Defaults returns a Config that lacks only a Kubernetes source, a cluster's name and a log.
func Defaults() Config {
	return Config{
		Slurm: slurm.Commands{Timeout: DefaultSlurmTimeout}, SlurmInterval: 10 * time.Second,
		Interval: time.Minute, Retries: 2, ChunkBytes: 1e6, Retention: history.DefaultRetention(),
	}
}

const (
	// flushInterval is how long a change waits for others to share a write with.
	flushInterval = 250 * time.Millisecond
	// stopGrace is how long sinks have to finish after an interruption.
	stopGrace = 5 * time.Second
)

// Run collects until the context ends, or just once.
func Run(ctx context.Context, config Config) (err error) {
	recorder, err := openRecorder(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, recorder.close()) }()
	collector := newCollector(config, recorder)
	outputs, err := openOutputs(ctx, config, collector)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, outputs.close(ctx)) }()

	watching, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	workers.Go(func() { config.Kubernetes.Watch(watching, collector) })
	workers.Go(func() { newSlurmPoller(config, collector, recorder.slurmSeen).run(watching) })
	workers.Go(func() { recorder.run(watching, collector) })

	if err := collector.awaitSources(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if config.Once {
		return outputs.sendSnapshot()
	}
	return publish(ctx, config.Interval, outputs)
}

// publish sends a snapshot at each interval, and changes as they come.
func publish(ctx context.Context, interval time.Duration, outputs *outputs) error {
	snapshots, changes := time.NewTicker(interval), time.NewTicker(flushInterval)
	defer snapshots.Stop()
	defer changes.Stop()
	err := outputs.sendSnapshot()
	for err == nil {
		select {
		case <-ctx.Done():
			return outputs.sendChanges()
		case <-changes.C:
			err = outputs.sendChanges()
		case <-snapshots.C:
			err = outputs.sendSnapshot()
		}
	}
	return fmt.Errorf("encode rows: %w", err)
}
