package controller

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// laggingCache has one node with 100 bytes free, and never shows a volume as placed.
type laggingCache map[string]types.UID

func (c laggingCache) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.SetUID(c[key.Name])
	return nil
}

func (laggingCache) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if nodes, isNodes := list.(*corev1.NodeList); isNodes {
		nodes.Items = []corev1.Node{{
			ObjectMeta: metav1.ObjectMeta{
				Name: "worker", Labels: map[string]string{volume.PluginLabelPrefix + volume.PluginMkdir: "1"},
				Annotations: map[string]string{volume.ReportAnnotation: `{"freeBytes": 100}`},
			},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}}
	}
	return nil
}

func TestSpaceIsNotPromisedTwiceWhileTheCacheLags(t *testing.T) {
	cache, planner := laggingCache{"first": "1", "second": "2"}, &planner{chosen: map[types.UID]*v1.HostVolume{}}
	expect := func(name, want string) {
		t.Helper()
		hv := &v1.HostVolume{ObjectMeta: metav1.ObjectMeta{Name: name, UID: cache[name]}}
		hv.Spec.Capacity.Min = volume.Quantity(60)
		if node, refusal, err := planner.place(t.Context(), cache, hv); node != want || err != nil {
			t.Fatalf("%s went to %q (%v, %v), want %q", name, node, refusal, err, want)
		}
	}
	expect("first", "worker")
	expect("second", "")
	expect("first", "worker")
	delete(cache, "first")
	expect("second", "worker")
}
