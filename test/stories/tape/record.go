package tape

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"raftup.dev/raftup/internal/monitor"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// Recorder stands between a monitor and its sources. It passes on only one namespace and the header's workers.
type Recorder struct {
	kubernetes monitor.KubernetesSource
	slurm      monitor.SlurmSource
	namespace  string

	mutex sync.Mutex
	tape  Tape
	last  map[state.Kind]map[string][]byte
	// looked is when the present look at Slurm began, and finished when the last whole one did.
	looked, finished time.Time
	failure          string
}

// NewRecorder begins a tape.
func NewRecorder(header Header, namespace string, kubernetes monitor.KubernetesSource, slurm monitor.SlurmSource) *Recorder {
	header.Version, header.Began = version, time.Now().UTC().Truncate(time.Millisecond)
	return &Recorder{kubernetes: kubernetes, slurm: slurm, namespace: namespace, tape: Tape{Header: header}, last: map[state.Kind]map[string][]byte{}}
}

// Tape ends the recording.
func (r *Recorder) Tape() *Tape {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.tape.Seconds = time.Since(r.tape.Began).Round(time.Second).Seconds() + 1
	slices.SortStableFunc(r.tape.lines, func(a, b line) int { return cmp.Compare(a.seconds, b.seconds) })
	return &r.tape
}

// LookedSince reports whether a whole look at Slurm has been made after a moment.
func (r *Recorder) LookedSince(moment time.Time) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.finished.After(moment)
}

func (r *Recorder) add(at time.Time, verb verb, kind state.Kind, key, text string) {
	r.tape.lines = append(r.tape.lines, line{at.Sub(r.tape.Began).Seconds(), verb, kind, key, text})
}

func (r *Recorder) see(at time.Time, verb verb, kind state.Kind, key string, object state.Object) {
	if r.last[kind] == nil {
		r.last[kind] = map[string][]byte{}
	}
	before := r.last[kind][key]
	encoded, err := json.Marshal(object)
	patch := encoded
	if err == nil && before != nil {
		patch, err = jsonpatch.CreateMergePatch(before, encoded)
	}
	if err != nil {
		panic(err)
	}
	if r.last[kind][key] = encoded; string(patch) != "{}" {
		r.add(at, verb, kind, key, string(patch))
	}
}

// Watch implements monitor.KubernetesSource.
func (r *Recorder) Watch(ctx context.Context, observer state.Observer) {
	r.kubernetes.Watch(ctx, tap{r, observer})
}

type tap struct {
	*Recorder
	state.Observer
}

// keyOf gives a short key for an object that belongs on the tape, or none.
func (t tap) keyOf(object state.Object) string {
	ref := object.Ref()
	about := ref
	if event, isEvent := object.(*state.Event); isEvent {
		about = event.About
	}
	switch {
	case about.Namespace != t.namespace && (about.Kind != state.KindNode || !slices.Contains(t.tape.Workers, about.Name)):
		return ""
	case ref.Kind == state.KindNode:
		return ref.Name
	}
	return ref.Name + "/" + ref.Key[:8]
}

func (t tap) Changed(object state.Object) {
	if key := t.keyOf(object); key != "" {
		t.mutex.Lock()
		t.see(time.Now(), seen, object.Kind(), key, object)
		t.mutex.Unlock()
		t.Observer.Changed(object)
	}
}

func (t tap) Removed(object state.Object, how state.Removal) {
	if key := t.keyOf(object); key != "" {
		t.mutex.Lock()
		t.see(time.Now(), seen, object.Kind(), key, object)
		t.add(time.Now(), gone, object.Kind(), key, string(how))
		delete(t.last[object.Kind()], key)
		t.mutex.Unlock()
		t.Observer.Removed(object, how)
	}
}

func (t tap) Synced(kind state.Kind) {
	t.mutex.Lock()
	t.add(time.Now(), synced, kind, "", "")
	t.mutex.Unlock()
	t.Observer.Synced(kind)
}

// Jobs implements monitor.SlurmSource.
func (r *Recorder) Jobs(ctx context.Context) (slurm.Listing[*slurm.Job], error) {
	began := time.Now()
	listing, err := r.slurm.Jobs(ctx)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.looked = began
	failure := ""
	if err != nil {
		failure, r.finished = strings.Join(strings.Fields(err.Error()), " "), began
	}
	if failure != r.failure && ctx.Err() == nil {
		r.failure = failure
		r.add(began, fails, state.KindJob, "-", failure)
	}
	if err == nil {
		list(r, listing.Items, func(job *slurm.Job) *state.Job { return &state.Job{Job: job} })
	}
	return listing, err
}

// Nodes implements monitor.SlurmSource.
func (r *Recorder) Nodes(ctx context.Context) (slurm.Listing[*slurm.Node], error) {
	listing, err := r.slurm.Nodes(ctx)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.finished = r.looked; err == nil {
		list(r, listing.Items, func(node *slurm.Node) *state.SlurmNode { return &state.SlurmNode{Node: node} })
	}
	return listing, err
}

// EndedJobs implements monitor.SlurmSource.
func (r *Recorder) EndedJobs(ctx context.Context, since, until time.Time) (slurm.Listing[*slurm.Job], error) {
	listing, err := r.slurm.EndedJobs(ctx, since, until)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, run := range listing.Items {
		r.see(r.looked, accounted, runKind, fmt.Sprint(run.RawID, "@", run.Submitted.Unix()), &state.Job{Job: run})
	}
	return listing, err
}

func list[T any, O state.Object](r *Recorder, items []T, wrap func(T) O) {
	var example O
	kind, listed := example.Kind(), map[string]bool{}
	for _, item := range items {
		object := wrap(item)
		listed[object.Ref().Key] = true
		r.see(r.looked, seen, kind, object.Ref().Key, object)
	}
	for key := range r.last[kind] {
		if !listed[key] {
			r.add(r.looked, gone, kind, key, "")
			delete(r.last[kind], key)
		}
	}
}
