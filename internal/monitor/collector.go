package monitor

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/metrics"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/state"
)

// collector holds the present state, and turns each change into rows and history entries.
// The sources call it, so it does no I/O but logging.
type collector struct {
	config   Config
	recorder *recorder
	exporter *metrics.Exporter
	// progress is signalled when a source's status changes.
	progress chan struct{}

	mutex   sync.Mutex
	objects map[state.Kind]map[string]state.Object
	sources map[state.Kind]*sourceStatus
	slurm   *state.Slurm
	// changed holds the rows that wait for the next flush. None are made before the first snapshot.
	changed       []row.Payload
	publishing    bool
	badSlurmLines int64
}

var _ state.Observer = (*collector)(nil)

func newCollector(config Config, recorder *recorder) *collector {
	c := &collector{
		config: config, recorder: recorder, progress: make(chan struct{}, 1), slurm: new(state.Slurm),
		objects: map[state.Kind]map[string]state.Object{}, sources: map[state.Kind]*sourceStatus{},
	}
	for _, kind := range []state.Kind{state.KindPod, state.KindNode, state.KindVolume, state.KindEvent, state.KindJob, state.KindSlurmNode} {
		c.objects[kind], c.sources[kind] = map[string]state.Object{}, new(sourceStatus)
	}
	return c
}

// Changed implements state.Observer.
func (c *collector) Changed(object state.Object) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.store(object, time.Now())
}

// Removed implements state.Observer.
func (c *collector) Removed(object state.Object, how state.Removal) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	// The notice of a deletion may be the only one to hold the last state.
	c.store(object, now)
	c.remove(object, how, now)
}

func (c *collector) store(object state.Object, now time.Time) {
	objects, key := c.objects[object.Kind()], object.Ref().Key
	before := objects[key]
	objects[key] = object
	if reflect.DeepEqual(before, object) {
		return
	}
	c.recorder.add(history.Seen{At: now, Object: object})
	if !c.publishing {
		return
	}
	builder := c.config.Labels.At(now, row.Change, c.slurm)
	c.noteRows(builder.Rows(before), builder.Rows(object))
	if c.exporter != nil && object.Kind() == state.KindPod {
		c.countExits(before, object)
	}
}

func (c *collector) remove(object state.Object, how state.Removal, now time.Time) {
	delete(c.objects[object.Kind()], object.Ref().Key)
	c.recorder.add(history.Removed{At: now, Ref: object.Ref(), How: how})
	if c.publishing {
		c.noteRows(nil, c.config.Labels.At(now, row.Removal, c.slurm).Rows(object))
	}
}

// noteRows queues the rows that differ from those before.
func (c *collector) noteRows(before, after []row.Payload) {
	for _, payload := range after {
		if !slices.ContainsFunc(before, func(old row.Payload) bool { return reflect.DeepEqual(old, payload) }) {
			c.changed = append(c.changed, payload)
		}
	}
}

func (c *collector) countExits(before, after state.Object) {
	known := map[string]bool{}
	if before != nil {
		for _, fact := range before.Facts() {
			known[fact.Fingerprint()] = true
		}
	}
	for _, fact := range after.Facts() {
		if fingerprint := fact.Fingerprint(); fact.State == state.Exited && !known[fingerprint] {
			known[fingerprint] = true
			c.exporter.CountExit(fact.Reason)
		}
	}
}

// census tells the history which objects of a kind exist.
func (c *collector) census(kind state.Kind, now time.Time) {
	keys := make(map[string]bool, len(c.objects[kind]))
	for key := range c.objects[kind] {
		keys[key] = true
	}
	c.sources[kind].counted = true
	c.recorder.add(history.Census{At: now, Kind: kind, Keys: keys, How: c.removalOf(kind)})
}

// removalOf says what it means that an object is missing from a list.
func (c *collector) removalOf(kind state.Kind) state.Removal {
	switch {
	case kind == state.KindJob:
		return state.Forgotten
	case kind == state.KindPod && c.config.Scope.LabelSelector != "":
		return state.Unwatched
	}
	return state.Deleted
}

// replay tells the history everything again, after it has lost entries.
func (c *collector) replay() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	for kind, objects := range c.objects {
		for _, object := range objects {
			c.recorder.add(history.Seen{At: now, Object: object})
		}
		if c.sources[kind].counted {
			c.census(kind, now)
		}
	}
}

// takeChanges returns the rows noted since the last call.
func (c *collector) takeChanges() (changed []row.Payload) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	changed, c.changed = c.changed, nil
	return changed
}

// takeSnapshot returns the present state and the changes that led up to it.
func (c *collector) takeSnapshot() (changed []row.Payload, snapshot state.Snapshot) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	changed, c.changed, c.publishing = c.changed, nil, true
	return changed, c.snapshot()
}

// snapshot leaves out what cannot be watched just now, since old rows would pass for new.
func (c *collector) snapshot() state.Snapshot {
	return state.Snapshot{Pods: current[*state.Pod](c), Nodes: current[*state.Node](c), Slurm: c.slurm}
}

func current[T state.Object](c *collector) []T {
	var example T
	if !c.sources[example.Kind()].up() {
		return nil
	}
	objects := make([]T, 0, len(c.objects[example.Kind()]))
	for _, object := range c.objects[example.Kind()] {
		objects = append(objects, object.(T))
	}
	return objects
}

func (c *collector) status() metrics.Status {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	status := metrics.Status{Snapshot: c.snapshot(), Up: map[string]bool{}, BadSlurmLines: c.badSlurmLines}
	for kind, source := range c.sources {
		if !source.absent {
			status.Up[string(kind)] = source.up()
		}
	}
	return status
}
