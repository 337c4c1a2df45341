package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/monitor/metrics"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/sink"
	"raftup.dev/raftup/internal/monitor/state"
)

// outputs are the open sinks.
type outputs struct {
	config    Config
	collector *collector
	queues    []*sink.Queue
	endpoint  *http.Server
}

func openOutputs(ctx context.Context, config Config, collector *collector) (*outputs, error) {
	o := &outputs{config: config, collector: collector}
	if err := o.open(ctx); err != nil {
		return nil, errors.Join(err, o.close(ctx))
	}
	return o, nil
}

func (o *outputs) open(ctx context.Context) error {
	chosen := o.config.Sinks
	start := func(name string, to sink.Sink) {
		delivery := sink.Delivery{Retries: o.config.Retries, Backoff: time.Second, BufferBytes: chosen.BufferBytes}
		o.queues = append(o.queues, sink.NewQueue(name, to, delivery, o.config.Log))
	}
	if chosen.Stdout {
		start("stdout", sink.Stream{To: o.config.Stdout})
	}
	if chosen.File != nil {
		file, err := sink.NewFile(*chosen.File)
		if err != nil {
			return fmt.Errorf("file sink: %w", err)
		}
		start("file", file)
	}
	if chosen.OTLP != nil {
		otlp, err := sink.NewOTLP(ctx, *chosen.OTLP)
		if err != nil {
			return fmt.Errorf("otlp sink: %w", err)
		}
		start("otlp", otlp)
	}
	if chosen.Listen != "" {
		return o.serveMetrics(chosen.Listen)
	}
	return nil
}

func (o *outputs) serveMetrics(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("prometheus sink: %w: choose another address with --sink-opt listen=ADDRESS:PORT", err)
	}
	o.collector.exporter = metrics.NewExporter(o.status)
	o.endpoint = &http.Server{Handler: o.collector.exporter.Handler(), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	o.config.Log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	go func() {
		if err := o.endpoint.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.config.Log.Error("the metrics endpoint stopped", "cause", err)
		}
	}()
	return nil
}

func (o *outputs) status() metrics.Status {
	status := o.collector.status()
	status.Credentials = o.config.Credentials
	status.Written, status.Dropped = map[string]int64{}, map[string]int64{"history": o.collector.recorder.dropped.Load()}
	for _, queue := range o.queues {
		status.Written[queue.Name], status.Dropped[queue.Name] = queue.Written.Load(), queue.Dropped.Load()
	}
	return status
}

func (o *outputs) sendChanges() error { return o.send(slices.Values(o.collector.takeChanges())) }

func (o *outputs) sendSnapshot() error {
	began := time.Now()
	changed, snapshot := o.collector.takeSnapshot()
	slices.SortFunc(snapshot.Pods, func(a, b *state.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(snapshot.Nodes, func(a, b *state.Node) int { return cmp.Compare(a.Name, b.Name) })
	err := errors.Join(o.send(slices.Values(changed)), o.send(o.config.Labels.At(began, row.Interval, snapshot.Slurm).Snapshot(snapshot)))
	o.config.Log.Debug("took a snapshot", "pods", len(snapshot.Pods), "nodes", len(snapshot.Nodes), "took", time.Since(began))
	return err
}

// send encodes rows once, for all sinks.
func (o *outputs) send(payloads iter.Seq[row.Payload]) error {
	if len(o.queues) == 0 {
		return nil
	}
	chunks, err := row.Encode(payloads, o.config.ChunkBytes)
	if len(chunks) > 0 {
		for _, queue := range o.queues {
			queue.Add(chunks)
		}
	}
	return err
}

// close waits for the sinks, but only briefly once the context has ended.
func (o *outputs) close(ctx context.Context) error {
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, giveUp) })()
	errs := make([]error, len(o.queues))
	var closing sync.WaitGroup
	for index, queue := range o.queues {
		closing.Go(func() {
			errs[index] = queue.Close(patience)
			if lost := queue.Dropped.Load(); lost > 0 && o.config.Once {
				errs[index] = fmt.Errorf("%d rows did not reach the %s sink", lost, queue.Name)
			}
		})
	}
	closing.Wait()
	if o.endpoint != nil {
		errs = append(errs, o.endpoint.Close())
	}
	return errors.Join(errs...)
}
