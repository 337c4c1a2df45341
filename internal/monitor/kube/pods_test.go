package kube

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/state"
)

type lastSeen struct {
	state.Observer
	pod *state.Pod
}

func (l *lastSeen) Changed(object state.Object)                  { l.pod = object.(*state.Pod) }
func (l *lastSeen) Removed(object state.Object, _ state.Removal) { l.Changed(object) }

func TestTheKubeletsLastRequestDoesNotMoveADeletion(t *testing.T) {
	pod := func(metadata string) *entry { return new(Source).shrink(parse[corev1.Pod](t, "metadata: "+metadata)) }
	seen := new(lastSeen)
	h := handler{observer: seen, asked: map[string]time.Time{}}
	h.OnAdd(pod(`{uid: a, deletionTimestamp: "2030-01-01T00:00:30Z", deletionGracePeriodSeconds: 30}`), false)
	h.OnDelete(pod(`{uid: a, deletionTimestamp: "2030-01-01T00:00:02Z", deletionGracePeriodSeconds: 0}`))
	if seen.pod.Terminating.Second() != 0 || len(h.asked) > 0 {
		t.Errorf("it was deleted at %s, and %d pods are remembered", seen.pod.Terminating, len(h.asked))
	}
}

func TestPodsThatAreSlurmNodes(t *testing.T) {
	for manifest, want := range map[string]string{
		`metadata: {name: slurm-worker-0, labels: {nodeset.slinky.slurm.net/pod-hostname: gpu-0}}`: "gpu-0",
		`metadata: {name: h100-1-2, labels: {sunk.coreweave.com/nodeset: h100}}`:                   "h100-1-2",
		`metadata: {name: h100-1-2, labels: {sunk.coreweave.com/running: "false"}}`:                "h100-1-2",
		`metadata: {name: train, annotations: {sunk.coreweave.com/partition: gpu}}`:                "",
	} {
		if got := slurmNodeOf(parse[corev1.Pod](t, manifest)); got != want {
			t.Errorf("%s is %q in Slurm", manifest, got)
		}
	}
}

func TestOtherTagsOfAMissingImage(t *testing.T) {
	source := new(Source)
	source.shrink(parse[corev1.Node](t, `{metadata: {name: w}, status: {images: [
  {names: ["docker.io/library/app:dev", "docker.io/library/app@sha256:00"]}, {names: ["localhost/app:1"]}, {names: ["docker.io/library/apple:dev"]}]}}`))
	for image, want := range map[string][]string{"app": {"app:dev", "localhost/app:1"}, "app:dev": {"localhost/app:1"}, "other": nil} {
		pod := source.shrink(parse[corev1.Pod](t, `{spec: {nodeName: w, containers: [{name: main, image: "`+image+`"}]},
  status: {containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull}}}]}}`)).object.(*state.Pod)
		if got := pod.Containers[0].OtherTags; !slices.Equal(got, want) {
			t.Errorf("%s has the other tags %q", image, got)
		}
	}
}
