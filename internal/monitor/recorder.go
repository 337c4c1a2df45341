package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
)

const (
	// maxBacklog is the most entries that wait for a slow or full disk.
	maxBacklog = 500_000
	// entriesPerWrite keeps a transaction, and so the write-ahead log, small.
	entriesPerWrite = 2000
	// heartbeatInterval is how often the history learns that the monitor still watches.
	heartbeatInterval = 5 * time.Second
	pruneInterval     = time.Minute
)

// recorder writes the history in the background, so that the disk holds up no source or sink.
type recorder struct {
	config Config
	// writer is nil when no history is kept.
	writer *history.Writer
	// slurmSeen is when an earlier run last read Slurm's accounting.
	slurmSeen time.Time
	dropped   atomic.Int64

	mutex   sync.Mutex
	backlog []history.Entry
}

func openRecorder(ctx context.Context, config Config) (_ *recorder, err error) {
	r := &recorder{config: config}
	if config.History == "" {
		return r, nil
	}
	scope := fmt.Sprintf("namespace=%q labels=%q", config.Scope.Namespace, config.Scope.LabelSelector)
	if r.writer, err = history.OpenWriter(ctx, config.History, history.Origin{Cluster: config.Labels.Cluster, Server: config.Server, Scope: scope}); err != nil {
		return nil, err
	}
	if r.slurmSeen, err = r.writer.SlurmSeen(ctx); err != nil {
		return nil, errors.Join(err, r.writer.Close())
	}
	return r, nil
}

func (r *recorder) add(entry history.Entry) {
	if r.writer == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.backlog) >= maxBacklog {
		r.dropped.Add(1)
		return
	}
	r.backlog = append(r.backlog, entry)
}

func (r *recorder) run(ctx context.Context, collector *collector) {
	if r.writer == nil {
		return
	}
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	var lastBeat, lastPrune time.Time
	var reported map[state.Kind]string
	var failing bool
	var madeGood int64
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		now := time.Now()
		if failures := collector.failures(); !maps.Equal(failures, reported) || ctx.Err() != nil || now.Sub(lastBeat) >= heartbeatInterval {
			reported, lastBeat = failures, now
			r.beat(now, failures)
		}
		err := r.flush(ctx)
		if now.Sub(lastPrune) >= pruneInterval {
			lastPrune = now
			err = errors.Join(err, r.writer.Prune(ctx, now, r.config.Retention))
		}
		if err != nil && !failing && ctx.Err() == nil {
			r.config.Log.Warn("cannot write the history, and keeps trying", "file", r.config.History, "cause", err)
		}
		failing = err != nil
		if dropped := r.dropped.Load(); dropped > madeGood && !failing {
			r.config.Log.Warn("the history fell behind and lost changes", "entries", dropped-madeGood, "total", dropped)
			madeGood = dropped
			collector.replay()
		}
	}
}

// beat tells the history how each source is doing. The cluster counts as watched while its pods are.
func (r *recorder) beat(now time.Time, failures map[state.Kind]string) {
	failure, known := failures[state.KindPod]
	r.add(history.Watching{At: now, Connected: known && failure == ""})
	for kind, failure := range failures {
		r.add(history.Heard{At: now, Source: kind, Failure: failure})
	}
}

// flush writes the backlog. What fails stays for the next try.
func (r *recorder) flush(ctx context.Context) error {
	r.mutex.Lock()
	entries := r.backlog
	r.mutex.Unlock()
	written := 0
	defer func() {
		if written > 0 {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.backlog = slices.Clone(r.backlog[written:])
		}
	}()
	for part := range slices.Chunk(entries, entriesPerWrite) {
		if err := r.writer.Write(ctx, part); err != nil {
			return err
		}
		written += len(part)
	}
	return nil
}

func (r *recorder) close() error {
	if r.writer == nil {
		return nil
	}
	if err := errors.Join(r.flush(context.Background()), r.writer.Close()); err != nil {
		return fmt.Errorf("write %s: %w", r.config.History, err)
	}
	return nil
}
