package cluster

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichPodsACloneAwaits(t *testing.T) {
	booted := time.Now()
	before, after := metav1.NewTime(booted.Add(-time.Hour)), metav1.NewTime(booted.Add(time.Second))
	for name, test := range map[string]struct {
		phase                     corev1.PodPhase
		ready                     corev1.ConditionStatus
		created, changed, started metav1.Time
		awaited                   bool
	}{
		"with the origin's status": {corev1.PodRunning, corev1.ConditionTrue, before, before, before, true},
		"starting":                 {corev1.PodRunning, corev1.ConditionFalse, before, after, after, true},
		"ready again":              {corev1.PodRunning, corev1.ConditionTrue, before, after, after, false},
		"never seen as unready":    {corev1.PodRunning, corev1.ConditionTrue, before, before, after, false},
		"unready in the origin":    {corev1.PodRunning, corev1.ConditionFalse, before, before, after, false},
		"not to be restarted":      {corev1.PodFailed, corev1.ConditionFalse, before, after, before, false},
		"new":                      {corev1.PodPending, corev1.ConditionFalse, after, after, after, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: test.created}, Status: corev1.PodStatus{
			Phase:             test.phase,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: test.ready, LastTransitionTime: test.changed}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: test.started}}}},
		}}
		if awaited := isAwaited(pod, booted) && !isReadySince(pod, booted); awaited != test.awaited {
			t.Errorf("a pod that is %s: awaited is %t", name, awaited)
		}
	}
}
