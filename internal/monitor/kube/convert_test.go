package kube

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/monitor/state"
)

func parse[T any](t *testing.T, manifest string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(manifest), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestPod(t *testing.T) {
	got := DefaultMapping().pod(parse[corev1.Pod](t, `
metadata:
  name: train
  labels: {scheduler.slinky.slurm.net/slurm-jobid: "12_03"}
  deletionTimestamp: "2030-01-01T00:00:30Z"
  deletionGracePeriodSeconds: 30
spec:
  initContainers: [{name: fetch, resources: {requests: {cpu: 2}}}]
  containers: [{name: main, resources: {requests: {cpu: 500m, memory: 1Ki, nvidia.com/gpu: 2, nvidia.com/mig-1g.5gb: 1, rdma/hca: 1}}}]
status:
  initContainerStatuses: [{name: fetch, state: {terminated: {exitCode: 128, startedAt: "1970-01-01T00:00:00Z"}}}]
  containerStatuses: [{name: main, restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]
`))
	want := &state.Pod{
		Name: "train", JobID: "12_3", Terminating: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		Requests: state.Requests{MilliCPU: 2000, MemoryBytes: 1024, GPUs: 3},
		Containers: []state.Container{
			{Name: "fetch", Init: true, Requests: state.Requests{MilliCPU: 2000}, Exit: &state.Exit{Code: 128}},
			{
				Name: "main", Restarts: 2, Requests: state.Requests{MilliCPU: 500, MemoryBytes: 1024, GPUs: 3},
				WaitingReason: "CrashLoopBackOff", LastExit: &state.Exit{Code: 137, Reason: "OOMKilled"},
			},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSlurmNames(t *testing.T) {
	mapping := DefaultMapping()
	rule, err := ParseNodeRule(`worker-(\d+)=gpu${1}a`)
	if err != nil {
		t.Fatal(err)
	}
	mapping.NodeRules = []NodeRule{rule}
	for metadata, want := range map[string]string{
		`{name: worker-7}`:    "gpu7a",
		`{name: my-worker-7}`: "my-worker-7",
		`{name: worker-7, labels: {slinky.slurm.net/slurm-nodename: h100}}`: "h100",
	} {
		if got := mapping.node(parse[corev1.Node](t, "metadata: "+metadata)).SlurmName; got != want {
			t.Errorf("%s is %q in Slurm, want %q", metadata, got, want)
		}
	}
	for _, text := range []string{"", "a", "a=", "(=b"} {
		if _, err := ParseNodeRule(text); err == nil {
			t.Errorf("accepted the rule %q", text)
		}
	}
}

// notices is an observer that lists what it is told.
type notices struct {
	state.Observer
	list []string
}

func (n *notices) Changed(object state.Object) { n.list = append(n.list, "Changed "+object.Ref().Key) }
func (n *notices) Removed(object state.Object, how state.Removal) {
	n.list = append(n.list, string(how)+" "+object.Ref().Key)
}

func TestRemovalsAreNotInvented(t *testing.T) {
	pod := func(metadata string) *entry { return new(Source).shrink(parse[corev1.Pod](t, "metadata: "+metadata)) }
	heard := new(notices)
	selective := handler{observer: heard, selective: true, asked: map[string]time.Time{}}
	selective.OnUpdate(pod("{name: a, uid: old}"), pod("{name: a, uid: new}"))
	selective.OnDelete(pod("{uid: relabelled}"))
	selective.OnDelete(pod(`{uid: deleted, deletionTimestamp: "2030-01-01T00:00:00Z"}`))
	handler{observer: heard}.OnDelete(cache.DeletedFinalStateUnknown{Obj: pod("{uid: missed}")})
	if want := []string{"Deleted old", "Changed new", "Unwatched relabelled", "Deleted deleted", "Deleted missed"}; !reflect.DeepEqual(heard.list, want) {
		t.Errorf("heard %q, want %q", heard.list, want)
	}
}

// Anyone who may write an event in one namespace chooses all of these fields.
func TestAnyEventFitsTheHistory(t *testing.T) {
	long := strings.Repeat("a", 1<<20)
	stored, err := json.Marshal(event(&corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: long, Name: long, UID: types.UID(long)},
		Reason:         long, Message: long, LastTimestamp: metav1.Unix(1<<40, 0),
	}))
	if err != nil || len(stored) > 6*maxText {
		t.Errorf("it takes %d bytes (%v)", len(stored), err)
	}
}
